/* What the two compilers share, and the way in to them. */
#include "postgres.h"

#include "common/base64.h"

#include "formats/compile.h"

#define MAX_FAULT_BYTES 200

const char compile_no_memory[] = "out of memory";

void *
compile_alloc(size_t bytes)
{
	return palloc_extended(bytes, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO);
}

int
compile_decode_base64(const char *text, int length, char *bytes)
{
	return pg_b64_decode(text, length, (void *) bytes, length);
}

const char *
printable(const char *fault)
{
	char *copy = pnstrdup(fault, MAX_FAULT_BYTES);

	for (char *at = copy; *at != '\0'; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	return copy;
}

const char *
schema_check_size(const SchemaPart *parts, int count)
{
	Size bytes = 0;

	for (int i = 0; i < count; i++)
		bytes += strlen(parts[i].text);
	return bytes > MAX_SCHEMA_BYTES ? "the schema is larger than the limit of 2 MiB" : NULL;
}

const char *
schema_compile(const SchemaText *text, const char *message_name, Schema *schema)
{
	const char *fault = schema_check_size(text->parts, text->count);

	schema->format = text->format;
	if (fault == NULL && text->format == FORMAT_AVRO)
		fault = avro_compile(text, schema);
	else if (fault == NULL && text->format == FORMAT_PROTOBUF)
		fault = protobuf_compile(text, message_name, schema);

	/* This is not the schema's fault, so its messages must not be rejected. */
	if (fault == compile_no_memory)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	return fault != NULL ? printable(fault) : NULL;
}
