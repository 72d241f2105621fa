/* Reads Avro and Protobuf in a user's session, which may wait for a registry. */
#ifndef RANKING_EXTENSION_SCHEMAS_H
#define RANKING_EXTENSION_SCHEMAS_H

#include "common/decode/decoder.h"

/* As for add_source. Each may be NULL. */
typedef struct FormatArguments
{
	const char *format;
	const char *schema;
	const char *cluster;
} FormatArguments;

/*
 * Rewrites a message as the worker would, in the current context. It is an ERROR if its schema
 * can't be had, where the worker would wait.
 */
extern Message message_as_json(const Board *board, const Decoder *decoder, const Message *message,
                               FormatArguments arguments);

#endif
