/*
 * Reads Kafka Connect's decimals, which are whole numbers in base64. The scale is either in the
 * message's schema, or beside the number in an object, as Debezium writes one that varies.
 */
#ifndef RANKING_CONNECT_H
#define RANKING_CONNECT_H

#include "common/decode/document.h"

typedef struct Connect
{
	const Value
		*schema_fields; /* the loop over them, in the message's row; NULL if none is sought */
	int schema_slots[6];
	PathTree *object_tree;
	const Value *object_scale;
	const Value *object_value;

	/* The decimals and strings that the schema of the message in hand describes. */
	struct SchemaField *fields;
	int field_count;
	int decimal_count;
} Connect;

/* On the main thread, once the mapping's paths are in the message's tree. */
extern void connect_compile(Connect *connect, PathTree *message_tree);

/* Notes the fields of the schema in the message's row, which may have none. */
extern void connect_read_schema(Connect *connect, Scratch *scratch);

/* Returns a number or a fault if the schema has a decimal of this name, and else the string. */
extern const Value *connect_apply_schema(const Connect *connect, Scratch *scratch, Text name,
                                         const Value *string);

/* Reads {"scale": 2, "value": "CZI="} as the text of a number, or returns absent. */
extern Text connect_read_object(const Connect *connect, DocumentReader *documents, Text object);

extern bool connect_may_be_decimal(Text text);

#endif
