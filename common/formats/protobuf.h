/* Writes a Protobuf message as JSON, on any thread. */
#ifndef RANKING_PROTOBUF_H
#define RANKING_PROTOBUF_H

#include "nodes/pg_list.h"

#include "common/formats/protobuf_scan.h"

typedef struct ProtoReader
{
	ProtoScanner scanner;
	const Schema *schema; /* of the message in hand */

	/*
	 * Proto3 does not send a number that is 0, so it can't be told from one that was never set. It
	 * is left out of the JSON unless its field has one of these names, which are strings.
	 */
	const List *zero_fields;
} ProtoReader;

/* Returns false, with the writer's fault set, unless the bytes are a message of the type. */
extern bool protobuf_write_json(ProtoReader *reader, const Schema *schema, const ProtoMessage *type,
                                Text bytes, bool tagged);

#endif
