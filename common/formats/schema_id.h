/* How Confluent's serializers say which schema wrote a value or a key. Safe on any thread. */
#ifndef RANKING_SCHEMA_ID_H
#define RANKING_SCHEMA_ID_H

#include "common/formats/json_writer.h"
#include "common/formats/wire.h"

#define VALUE_SCHEMA_HEADER "__value_schema_id"
#define KEY_SCHEMA_HEADER "__key_schema_id"

/* These stand in for a registry's number. */
#define SCHEMA_BY_GUID (-1)
#define SCHEMA_OF_SOURCE (-2) /* the one that was given to add_source */

typedef struct SchemaId
{
	int32 number;
	char guid[UUID_BYTES]; /* zeros, unless the number is SCHEMA_BY_GUID */
} SchemaId;

typedef struct SchemaIdText
{
	char string[UUID_TEXT_BYTES + 1];
} SchemaIdText;

static inline bool
schema_id_equal(const SchemaId *a, const SchemaId *b)
{
	return memcmp(a, b, sizeof(SchemaId)) == 0;
}

/* Takes a zero byte and a number of four bytes. */
static inline bool
schema_id_read_prefix(Wire *wire, SchemaId *id)
{
	const uint8 *at = (const uint8 *) wire->at;

	if (wire->end - wire->at < 5 || at[0] != 0 || at[1] >= 0x80)
		return false;
	*id = (SchemaId){at[1] << 24 | at[2] << 16 | at[3] << 8 | at[4]};
	wire->at += 5;
	return true;
}

/* A header holds the same, or a one and a GUID. */
static inline bool
schema_id_read_header(Wire *wire, SchemaId *id)
{
	if (wire->end - wire->at <= UUID_BYTES || wire->at[0] != 1)
		return schema_id_read_prefix(wire, id);
	id->number = SCHEMA_BY_GUID;
	memcpy(id->guid, wire->at + 1, UUID_BYTES);
	wire->at += 1 + UUID_BYTES;
	return true;
}

/* Spells an id as registries do. */
static inline SchemaIdText
schema_id_text(const SchemaId *id)
{
	SchemaIdText text = {{0}};

	if (id->number == SCHEMA_BY_GUID)
		uuid_spell(text.string, id->guid);
	else
		snprintf(text.string, sizeof(text.string), "%d", id->number);
	return text;
}

#endif
