/* The compilers of schemas. This header is shared with C++. */
#ifndef RANKING_COMPILE_H
#define RANKING_COMPILE_H

#ifdef __cplusplus
extern "C"
{
#endif

#include <stddef.h>

#include "common/formats/schema.h"

	/* These fill in a schema, in the current memory context. They return NULL, or its fault. */
	extern const char *schema_compile(const SchemaText *text, const char *message_name,
	                                  Schema *schema);
	extern const char *avro_compile(const SchemaText *text, Schema *schema);
	extern const char *protobuf_compile(const SchemaText *text, const char *message_name,
	                                    Schema *schema);

	/* Returns NULL, or that the parts are too large. */
	extern const char *schema_check_size(const SchemaPart *parts, int count);

	/* Copies the start of a fault that may quote anything, as ASCII, which every encoding has. */
	extern const char *printable(const char *fault);

	/* protobuf_compile returns this very string if memory ran out. */
	extern const char compile_no_memory[];

	/* Zeroed memory in the current context, or NULL. An ERROR must not pass through C++. */
	extern void *compile_alloc(size_t bytes);

	/* Needs as much room as the text has bytes. Returns the length, or -1 if it is not base64. */
	extern int compile_decode_base64(const char *text, int length, char *bytes);

#ifdef __cplusplus
}
#endif

#endif
