/* Reads and writes ranking._progress. */
#include "postgres.h"

#include "common/storage/progress.h"
#include "common/storage/query.h"

StoredProgress
progress_load(const Board *board)
{
	Rows rows = query_fresh("SELECT sequence, replaying, remembered_ids FROM ranking._progress"
	                        " WHERE board_id = $1",
	                        ARG_INT32(board->id));

	if (rows.count == 0)
		elog(ERROR, "board has no row in ranking._progress");
	return (StoredProgress){.sequence = rows_int64(rows, 0, 0),
	                        .replaying = rows_bool(rows, 0, 1),
	                        .remembered_ids = rows_int64(rows, 0, 2)};
}

void
progress_add(const Board *board, const Batch *batch, int64 new_ids)
{
	query_fresh("UPDATE ranking._progress"
	            "   SET sequence = $2, counted = counted + $3, duplicates = duplicates + $4,"
	            "       ignored = ignored + $5, rejected = rejected + $6 - $8,"
	            "       retried = retried + $8,"
	            "       remembered_ids = remembered_ids + $7, committed_at = now()"
	            " WHERE board_id = $1",
	            ARG_INT32(board->id), ARG_INT64(batch->sequence),
	            ARG_INT64(batch->outcomes.counted), ARG_INT64(batch->outcomes.duplicates),
	            ARG_INT64(batch->outcomes.ignored), ARG_INT64(batch->outcomes.rejected),
	            ARG_INT64(new_ids), ARG_INT64(batch->outcomes.retried));
}

void
progress_note_items(const Board *board)
{
	query_fresh("UPDATE ranking._progress SET items_sequence = sequence WHERE board_id = $1",
	            ARG_INT32(board->id));
}

void
progress_note_signal(const Board *board, int signal_id)
{
	query_fresh("UPDATE ranking._progress SET used_signals = used_signals || $2::smallint"
	            " WHERE board_id = $1 AND $2 <> ALL (used_signals)",
	            ARG_INT32(board->id), ARG_INT32(signal_id));
}

void
progress_end_replay(const Board *board)
{
	query_fresh("UPDATE ranking._progress SET replaying = false WHERE board_id = $1",
	            ARG_INT32(board->id));
}

void
progress_set_ids(const Board *board, int64 remembered, TimestampTz horizon)
{
	query_fresh(
		"UPDATE ranking._progress SET remembered_ids = $2, id_horizon = greatest(id_horizon, $3)"
		" WHERE board_id = $1 AND (remembered_ids <> $2 OR $3 > coalesce(id_horizon, '-infinity'))",
		ARG_INT32(board->id), ARG_INT64(remembered), ARG_TIME(horizon));
}
