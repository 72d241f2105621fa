/* Reads and writes ranking._claim and ranking._redis_key. */
#include "postgres.h"

#include "utils/array.h"

#include "common/storage/query.h"
#include "common/storage/redis_keys.h"

StoredClaim
stored_claim_load(const Board *board)
{
	Rows rows = query_active("SELECT yielded, take_over FROM ranking._claim WHERE board_id = $1",
	                         ARG_INT32(board->id));

	if (rows.count == 0)
		elog(ERROR, "board has no row in ranking._claim");
	return (StoredClaim){rows_string(rows, 0, 0), rows_bool(rows, 0, 1)};
}

void
stored_claim_save(const Board *board, StoredClaim claim)
{
	query_fresh("UPDATE ranking._claim SET yielded = $2, take_over = $3 WHERE board_id = $1",
	            ARG_INT32(board->id), claim.yielded ? ARG_STRING(claim.yielded) : ARG_NULL(TEXTOID),
	            ARG_BOOL(claim.take_over));
}

static List *
list_keys(Rows rows)
{
	List *keys = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		Text key = bytes_from_datum(rows_datum(rows, i, 0));

		keys = lappend(keys, pnstrdup(key.data, key.length));
	}
	return keys;
}

List *
redis_keys_load(const Board *board, const char *url)
{
	return list_keys(
		query_active("SELECT key FROM ranking._redis_key WHERE board_id = $1 AND url = $2",
	                 ARG_INT32(board->id), ARG_STRING(url)));
}

List *
redis_keys_deletable(const Board *board, const char *url)
{
	return list_keys(
		query_fresh("SELECT key FROM ranking._redis_key JOIN ranking._claim USING (board_id)"
	                " WHERE board_id = $1 AND url = $2 AND yielded IS NULL"
	                "   AND database = ranking._database_identity()",
	                ARG_INT32(board->id), ARG_STRING(url)));
}

bool
redis_keys_contain(const Board *board, const char *key)
{
	return query_active("SELECT FROM ranking._redis_key WHERE board_id = $1 AND key = $2",
	                    ARG_INT32(board->id), ARG_BYTES(text_of(key)))
	           .count > 0;
}

void
redis_keys_add(const Board *board, const char *url, List *keys)
{
	ArrayBuildState *array = initArrayResult(BYTEAOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, keys)
		accumArrayResult(array, bytes_to_datum(text_of(lfirst(cell))), false, BYTEAOID,
		                 CurrentMemoryContext);
	query_fresh("INSERT INTO ranking._redis_key (board_id, key, url) SELECT $1, unnest($2), $3"
	            " ON CONFLICT DO NOTHING",
	            ARG_INT32(board->id),
	            ARG(BYTEAARRAYOID, makeArrayResult(array, CurrentMemoryContext)), ARG_STRING(url));
}

/* Given a list, the planner may read all of the board's keys, so each key has its own statement. */
void
redis_keys_remove(const Board *board, List *keys)
{
	ListCell *cell;

	foreach (cell, keys)
		query_fresh("DELETE FROM ranking._redis_key WHERE board_id = $1 AND key = $2",
		            ARG_INT32(board->id), ARG_BYTES(text_of(lfirst(cell))));
}

void
redis_keys_remove_elsewhere(const Board *board, const char *url)
{
	query_fresh("DELETE FROM ranking._redis_key WHERE board_id = $1 AND url <> $2",
	            ARG_INT32(board->id), ARG_STRING(url));
}
