/* Reads ranking._attribute, and the days whose audiences are incomplete. */
#include "postgres.h"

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
