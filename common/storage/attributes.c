/* Reads ranking._attribute, and the days whose audiences are incomplete. */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "common/storage/attributes.h"
#include "common/storage/query.h"

static void
load_overflow_days(Board *board)
{
	Rows rows = query_active(
		"SELECT day_start FROM ranking._overflow WHERE board_id = $1 ORDER BY day_start",
		ARG_INT32(board->id));

	board->overflow_day_count = (int) rows.count;
	board->overflow_days = palloc(rows.count * sizeof(TimestampTz));
	for (int i = 0; i < rows.count; i++)
		board->overflow_days[i] = rows_time(rows, i, 0);
}

void
attributes_load(Board *board)
{
	Rows rows = query_active("SELECT id::int, name FROM ranking._attribute"
	                         " WHERE board_id = $1 AND name IS NOT NULL ORDER BY id LIMIT $2",
	                         ARG_INT32(board->id), ARG_INT32(MAX_ATTRIBUTES));

	board->attribute_count = (int) rows.count;
	for (int i = 0; i < rows.count; i++)
		board->attributes[i] = (Attribute){rows_int32(rows, i, 0), rows_string(rows, i, 1)};
	if (board->attribute_count > 0)
		load_overflow_days(board);
}

bool
attributes_exist(void)
{
	QueryScope scope = query_begin();

	PushActiveSnapshot(GetCatalogSnapshot(extension_table("_attribute")));

	Rows rows = query_active("SELECT FROM ranking._attribute WHERE name IS NOT NULL LIMIT 1");

	PopActiveSnapshot();
	query_end(scope);
	return rows.count > 0;
}

List *
board_names_load(void)
{
	QueryScope scope = query_begin();
	Rows rows = query_active("SELECT id, name FROM ranking._board ORDER BY id");
	BoardName *boards = palloc(rows.count * sizeof(BoardName));
	List *names = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		boards[i] = (BoardName){rows_int32(rows, i, 0), rows_string(rows, i, 1)};
		names = lappend(names, &boards[i]);
	}
	query_end(scope);
	return names;
}
