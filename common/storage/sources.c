/* Reads ranking._source, and reads and writes ranking._source_tally and ranking._ignored. */
#include "postgres.h"

#include "common/base/clock.h"
#include "common/storage/query.h"
#include "common/storage/sources.h"

static StoredTransform *
transform_at(Rows rows, int64 row, int column)
{
	if (rows_null(rows, row, column))
		return NULL;

	StoredTransform *transform = palloc(sizeof(StoredTransform));

	*transform = (StoredTransform){.function = rows_string(rows, row, column),
	                               .role = rows_string(rows, row, column + 1),
	                               .owner = rows_string(rows, row, column + 2),
	                               .search_path = rows_string(rows, row, column + 3)};
	return transform;
}

List *
sources_load(const Board *board)
{
	Rows rows = query_fresh(
		"SELECT id, topic,"
		"       CASE WHEN relation IS NULL THEN mapping ELSE mapping || '{\"row\": \"key\"}' END,"
		"       CASE start WHEN 'time' THEN start_time ELSE '-infinity' END,"
		"       counted, ignored, rejected, misses, coalesce(last_reason, ''),"
		"       cluster, format, schema, relation, transform ->> 'function', transform ->> 'role',"
		"       transform ->> 'owner', transform ->> 'search_path', coalesce(rejected_share, 0)"
		" FROM ranking._source LEFT JOIN ranking._source_tally ON source_id = id"
		" WHERE board_id = $1 AND NOT dropped ORDER BY id",
		ARG_INT32(board->id));
	List *sources = NIL;

	for (int64 row = 0; row < rows.count; row++)
	{
		StoredSource *source = palloc(sizeof(StoredSource));

		*source = (StoredSource){
			.id = rows_int32(rows, row, 0),
			.topic = rows_string(rows, row, 1),
			.mapping = DatumGetJsonbPCopy(rows_datum(rows, row, 2)),
			.start_time = rows_time(rows, row, 3),
			.outcomes = {.counted = rows_int64(rows, row, 4),
		                 .ignored = rows_int64(rows, row, 5),
		                 .rejected = rows_int64(rows, row, 6)},
			.misses = rows_int64(rows, row, 7),
			.last_reason = rows_string(rows, row, 8),
			.cluster = rows_string(rows, row, 9),
			.format = rows_string(rows, row, 10),
			.schema = rows_string(rows, row, 11),
			.relation = rows_string(rows, row, 12),
			.transform = transform_at(rows, row, 13),
			.rejected_share = DatumGetFloat8(rows_datum(rows, row, 17)),
		};
		source->description = source->relation != NULL
		                          ? psprintf("table %s", source->relation)
		                          : topic_phrase(source->topic, source->cluster);
		sources = lappend(sources, source);
	}
	return sources;
}

Datum
transform_to_datum(const StoredTransform *transform)
{
	if (transform == NULL)
		return JsonbPGetDatum(JsonbValueToJsonb(&(JsonbValue){.type = jbvNull}));

	Rows rows = query_active(
		"SELECT jsonb_build_object('function', $1, 'role', $2, 'owner', $3, 'search_path', $4)",
		ARG_STRING(transform->function), ARG_STRING(transform->role), ARG_STRING(transform->owner),
		ARG_STRING(transform->search_path));

	return rows_datum(rows, 0, 0);
}

/* No plan is kept, because the arguments' types can differ from call to call. */
void
source_call_body(const char *function, const Argument *arguments, int count)
{
	Oid types[FUNC_MAX_ARGS];
	Datum values[FUNC_MAX_ARGS];
	char nulls[FUNC_MAX_ARGS];
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT ranking.%s(", quote_identifier(psprintf("_%s", function)));
	for (int i = 0; i < count; i++)
	{
		types[i] = arguments[i].type;
		values[i] = arguments[i].value;
		nulls[i] = arguments[i].isnull ? 'n' : ' ';
		appendStringInfo(&sql, i > 0 ? ", $%d" : "$%d", i + 1);
	}
	appendStringInfoChar(&sql, ')');
	if (SPI_execute_with_args(sql.data, count, types, values, nulls, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql.data);
}

void
source_add_counts(const SourceCounts *counts)
{
	query_fresh(
		"INSERT INTO ranking._source_tally AS t"
		"       (source_id, counted, ignored, rejected, misses, last_reason, absent, skipped_lines)"
		" VALUES ($1, $2, $3, $4, 0, '', '{}', $5) ON CONFLICT (source_id) DO UPDATE"
		" SET counted = t.counted + $2, ignored = t.ignored + $3, rejected = t.rejected + $4,"
		"     skipped_lines = t.skipped_lines + $5",
		ARG_INT32(counts->source_id), ARG_INT64(counts->outcomes.counted),
		ARG_INT64(counts->outcomes.ignored), ARG_INT64(counts->outcomes.rejected),
		ARG_INT64(counts->outcomes.skipped_lines));
}

void
source_save_misses(int32 source_id, int64 misses, const char *last_reason, const char *absences)
{
	query_fresh(
		"UPDATE ranking._source_tally"
		"   SET misses = $2, last_reason = $3, absent = ranking._add_counts(absent, $4::json)"
		" WHERE source_id = $1 AND (misses, last_reason, $4) <> ($2, $3, '{}')",
		ARG_INT32(source_id), ARG_INT64(misses), ARG_STRING(last_reason), ARG_STRING(absences));
}

void
source_save_users(int32 source_id, float4 no_user_share, float4 top_user_share)
{
	query_fresh("INSERT INTO ranking._source_users SELECT $1, $2, $3 WHERE NOT EXISTS ("
	            "    SELECT FROM ranking._source_users"
	            "     WHERE source_id = $1 AND no_user_share = $2 AND top_user_share = $3)"
	            " ON CONFLICT (source_id) DO UPDATE SET no_user_share = $2, top_user_share = $3",
	            ARG_INT32(source_id), ARG(FLOAT4OID, Float4GetDatum(no_user_share)),
	            ARG(FLOAT4OID, Float4GetDatum(top_user_share)));
}

void
source_save_rejected_share(int32 source_id, double share)
{
	query_fresh("UPDATE ranking._source_tally SET rejected_share = $2 WHERE source_id = $1",
	            ARG_INT32(source_id), ARG(FLOAT8OID, Float8GetDatum(share)));
}

List *
ignored_types_load(const Board *board, int32 source_id)
{
	Rows rows = query_fresh("SELECT type, reason, events, weight FROM ranking._ignored"
	                        " WHERE board_id = $1 AND source_id = $2 ORDER BY slot",
	                        ARG_INT32(board->id), ARG_INT32(source_id));
	List *types = NIL;

	for (int64 row = 0; row < rows.count; row++)
	{
		IgnoredType *ignored = palloc(sizeof(IgnoredType));

		*ignored = (IgnoredType){.type = bytes_from_datum(rows_datum(rows, row, 0)),
		                         .reason = rows_string(rows, row, 1),
		                         .events = rows_int64(rows, row, 2),
		                         .weight = rows_int64(rows, row, 3)};
		types = lappend(types, ignored);
	}
	return types;
}

void
ignored_type_save(const Board *board, int32 source_id, int slot, const IgnoredType *ignored)
{
	query_fresh(
		"INSERT INTO ranking._ignored"
		"       (board_id, source_id, slot, type, reason, events, weight, last_seen_at)"
		" VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (board_id, source_id, slot)"
		" DO UPDATE SET type = $4, reason = $5, events = $6, weight = $7, last_seen_at = $8",
		ARG_INT32(board->id), ARG_INT32(source_id), ARG_INT32(slot), ARG_BYTES(ignored->type),
		ARG_STRING(ignored->reason), ARG_INT64(ignored->events), ARG_INT64(ignored->weight),
		ARG_TIME(clock_now()));
}
