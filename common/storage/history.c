/* The upkeep of a board's history and retention, which is written in SQL. */
#include "postgres.h"

#include "common/storage/history.h"
#include "common/storage/query.h"

bool
history_maintain(int32 board_id)
{
	return rows_bool(query_fresh("SELECT ranking._maintain($1)", ARG_INT32(board_id)), 0, 0);
}
