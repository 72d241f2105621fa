/* Reads and writes ranking._schema. */
#include "postgres.h"

#include "utils/array.h"

#include "common/formats/module.h"
#include "common/storage/query.h"
#include "common/storage/schemas.h"

bool
schema_load(const Board *board, SchemaSet *set, const SchemaId *id)
{
	if (set->registry == NULL || formats_module_load() != NULL)
		return false;

	Rows rows = query_active(
		"SELECT format, parts FROM ranking._schema"
		" WHERE board_id = $1 AND id = $2 AND registry = $3 AND format IS NOT NULL"
		" ORDER BY added_at DESC LIMIT 1",
		ARG_INT32(board->id), ARG_STRING(schema_id_text(id).string), ARG_STRING(set->registry));
	SchemaText stored = {FORMAT_PROTOBUF};
	Datum *strings;
	int count;

	if (rows.count == 0)
		return false;
	while (stored.format > FORMAT_JSON &&
	       strcmp(format_name(stored.format), rows_string(rows, 0, 0)) != 0)
		stored.format--;
	deconstruct_array(DatumGetArrayTypeP(rows_datum(rows, 0, 1)), BYTEAOID, -1, false, TYPALIGN_INT,
	                  &strings, NULL, &count);
	stored.parts = palloc(count / 2 * sizeof(SchemaPart));
	for (int i = 0; i + 1 < count; i += 2)
		stored.parts[stored.count++] =
			(SchemaPart){TextDatumGetCString(strings[i]), TextDatumGetCString(strings[i + 1])};
	schema_set_add(set, id, &stored);
	return true;
}

bool
schema_save(const Board *board, const SchemaSet *set, const SchemaId *id, const SchemaText *text)
{
	Datum *strings = palloc(2 * text->count * sizeof(Datum));

	for (int i = 0; i < text->count; i++)
	{
		strings[2 * i] = bytes_to_datum(text_of(text->parts[i].name));
		strings[2 * i + 1] = bytes_to_datum(text_of(text->parts[i].text));
	}

	ArrayType *parts = construct_array(strings, 2 * text->count, BYTEAOID, -1, false, TYPALIGN_INT);

	Rows added = query_fresh(
		"INSERT INTO ranking._schema (board_id, id, registry, format, parts)"
		" SELECT $1, $2, $3, $4, $5 WHERE $5 IS DISTINCT FROM ("
		"     SELECT parts FROM ranking._schema WHERE board_id = $1 AND id = $2 AND registry = $3"
		"     ORDER BY added_at DESC LIMIT 1)",
		ARG_INT32(board->id), ARG_STRING(schema_id_text(id).string), ARG_STRING(set->registry),
		ARG_STRING(format_name(text->format)), ARG(BYTEAARRAYOID, PointerGetDatum(parts)));

	return added.count > 0;
}

bool
schema_is_skipped(const Board *board, const SchemaId *id)
{
	return query_active("SELECT 1 FROM ranking._schema"
	                    " WHERE board_id = $1 AND id IN ($2, '') AND format IS NULL LIMIT 1",
	                    ARG_INT32(board->id), ARG_STRING(schema_id_text(id).string))
	           .count > 0;
}

List *
schemas_of_rejected(const Board *board, int32 source_id, bool of_keys, int limit)
{
	Rows rows = query_fresh(
		"SELECT start, bool_or(reasons[1] LIKE 'the % is not valid % for schema %')"
		" FROM ranking._rejected, LATERAL ("
		"    SELECT substr(payload, 1, 5) UNION ALL SELECT substr(key, 1, 5) WHERE $3"
		"    UNION ALL SELECT substr(headers[i + 1], 1, 17)"
		"    FROM generate_series(1, cardinality(headers), 2) i"
		"    WHERE headers[i] = '" VALUE_SCHEMA_HEADER "'"
		"       OR ($3 AND headers[i] = '" KEY_SCHEMA_HEADER "')) AS s (start)"
		" WHERE board_id = $1 AND source_id = $2 AND (start < '\\x0080' OR length(start) = 17)"
		" GROUP BY start ORDER BY count(*) DESC LIMIT $4",
		ARG_INT32(board->id), ARG_INT32(source_id), ARG_BOOL(of_keys), ARG_INT32(limit));
	List *schemas = NIL;

	for (int64 row = 0; row < rows.count; row++)
	{
		Wire wire = wire_of(bytes_from_datum(rows_datum(rows, row, 0)));
		RejectedSchema *schema = palloc(sizeof(RejectedSchema));

		schema->has_misfits = rows_bool(rows, row, 1);
		if (schema_id_read_header(&wire, &schema->id))
			schemas = lappend(schemas, schema);
	}
	return schemas;
}
