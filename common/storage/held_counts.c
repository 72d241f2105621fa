/* Reads and writes ranking._held_counts. A row is a packed batch with one window. */
#include "postgres.h"

#include "common/storage/held_counts.h"
#include "common/storage/query.h"

void
held_counts_save(const Board *board, const WindowCounts *counts)
{
	Text packed = batch_pack(&(Batch){.windows = list_make1((WindowCounts *) counts)});
	Datum row = bytes_to_datum(packed);

	pfree((char *) packed.data);
	query_fresh(
		"INSERT INTO ranking._held_counts (board_id, start, period, batch) VALUES ($1, $2, $3, $4)",
		ARG_INT32(board->id), ARG_TIME(counts->start), ARG_STRING(period_name(counts->unit)),
		ARG(BYTEAOID, row));
	pfree(DatumGetPointer(row));
}

TimestampTz
held_counts_latest(const Board *board, TimestampTz before)
{
	Rows rows = query_fresh("SELECT coalesce(max(start), '-infinity') FROM ranking._held_counts"
	                        " WHERE board_id = $1 AND start < $2",
	                        ARG_INT32(board->id), ARG_TIME(before));

	return rows_time(rows, 0, 0);
}

int64
held_counts_bytes(const Board *board, Window day)
{
	Rows rows = query_fresh("SELECT sum(octet_length(batch)) FROM ranking._held_counts"
	                        " WHERE board_id = $1 AND start >= $2 AND start < $3",
	                        ARG_INT32(board->id), ARG_TIME(day.start), ARG_TIME(day.end));

	return rows_int64(rows, 0, 0);
}

List *
held_counts_list(const Board *board, Window day, int most)
{
	Rows rows = query_fresh(
		"SELECT period, start, id FROM ranking._held_counts"
		" WHERE board_id = $1 AND start >= $2 AND start < $3 ORDER BY start, id LIMIT $4",
		ARG_INT32(board->id), ARG_TIME(day.start), ARG_TIME(day.end), ARG_INT32(most));
	List *list = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		HeldCounts *held = palloc(sizeof(HeldCounts));

		*held = (HeldCounts){period_named(rows_string(rows, i, 0)), rows_time(rows, i, 1),
		                     rows_int64(rows, i, 2)};
		list = lappend(list, held);
	}
	rows_free(rows);
	return list;
}

static WindowCounts *
unpack_row(Rows rows, const HeldCounts *held)
{
	if (rows.count == 0)
		elog(ERROR, "held counts " INT64_FORMAT " were deleted by another process", held->id);

	Batch *batch =
		batch_unpack(bytes_from_datum(PointerGetDatum(DatumGetByteaPCopy(rows_datum(rows, 0, 0)))));

	rows_free(rows);
	if (list_length(batch->windows) != 1)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("stored counts are damaged"));
	return linitial(batch->windows);
}

WindowCounts *
held_counts_read(const Board *board, const HeldCounts *held)
{
	Rows rows = query_fresh("SELECT batch FROM ranking._held_counts"
	                        " WHERE board_id = $1 AND start = $2 AND id = $3",
	                        ARG_INT32(board->id), ARG_TIME(held->start), ARG_INT64(held->id));

	return unpack_row(rows, held);
}

WindowCounts *
held_counts_take(const Board *board, const HeldCounts *held)
{
	Rows rows = query_fresh("DELETE FROM ranking._held_counts"
	                        " WHERE board_id = $1 AND start = $2 AND id = $3 RETURNING batch",
	                        ARG_INT32(board->id), ARG_TIME(held->start), ARG_INT64(held->id));

	return unpack_row(rows, held);
}
