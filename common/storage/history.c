/* The upkeep of a board's history and retention, which is written in SQL. */
#include "postgres.h"

#include "common/storage/history.h"
#include "common/storage/query.h"

bool
history_is_due(int32 board_id)
{
	return rows_bool(query_fresh("SELECT ranking._history_is_due($1)", ARG_INT32(board_id)), 0, 0);
}

bool
history_is_unlocked(int32 board_id)
{
	return rows_bool(
		query_fresh("SELECT (ranking._try_upkeep($1)).id IS NOT NULL", ARG_INT32(board_id)), 0, 0);
}

bool
history_write_some(int32 board_id)
{
	return rows_bool(query_fresh("SELECT ranking._write_history($1)", ARG_INT32(board_id)), 0, 0);
}

bool
history_expire_some(int32 board_id)
{
	return rows_bool(query_fresh("SELECT ranking._maintain($1)", ARG_INT32(board_id)), 0, 0);
}
