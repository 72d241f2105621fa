/* Works through ranking._event_ids in order, with a cursor each to load, forget and merge. */
#include "postgres.h"

#include "common/storage/event_ids.h"
#include "common/storage/progress.h"
#include "worker/count/id_log.h"

#define IDS_A_STEP 250000

/*
 * One id is expected for at most every so many bytes of the memory limit, so that room for ids that
 * may never come takes about a quarter of it.
 */
#define BYTES_FOR_A_GUESS 75

/*
 * A row costs about 90 bytes besides its ids, so a quiet board's small rows are merged, up to a
 * size that needs no TOAST. A merged row is kept until its newest id expires, so its span of time
 * is limited too.
 */
#define SMALL_ROW_IDS 32
#define MERGED_ROW_IDS 128
#define MERGED_ROW_SPAN (10 * USECS_PER_MINUTE)

StaticAssertDecl(sizeof(Fingerprint) == FINGERPRINT_BYTES, "fingerprints are stored as they are");

struct IdLog
{
	const Board *board;
	IdSet *set;
	int64 count; /* of the ids that are committed; the set also has those of the next batch */

	int64 count_at_start;
	bool is_loaded;

	/* The last row that each job has finished with. */
	int64 loaded_through;
	int64 forgotten_through;
	int64 merged_through;
	bool has_new_rows;

	/* What is known of the oldest row, which is enough to tell when to look at it. */
	TimestampTz oldest_counted_at;
	int64 oldest_count;
};

IdLog *
id_log_create(const Board *board, IdSet *set)
{
	IdLog *log = palloc(sizeof(IdLog));

	*log = (IdLog){.board = board,
	               .set = set,
	               .count_at_start = progress_load(board).remembered_ids,
	               .has_new_rows = true,
	               .oldest_counted_at = DT_NOBEGIN};
	return log;
}

bool
id_log_is_loaded(const IdLog *log)
{
	return log->is_loaded;
}

void
id_log_expect(IdLog *log, int64 read, int64 waiting, int64 memory)
{
	int64 count = Max(id_set_count(log->set), log->count_at_start);
	double new_share = (double) (count - log->count_at_start) / (double) Max(read, 1);
	int64 expected = count + (int64) (Min(new_share, 1) * (double) waiting);

	/* A guess must not be what takes the worker to its memory limit. */
	id_set_expect(log->set, Min(Min(expected, log->board->id_limit), memory / BYTES_FOR_A_GUESS));
}

void
id_log_note(IdLog *log, const Batch *batch)
{
	int64 count = batch_id_count(batch);

	if (count == 0)
		return;
	log->count += count;
	log->has_new_rows = true;
	log->oldest_counted_at = Min(log->oldest_counted_at, batch->counted_at);
}

void
id_log_load_some(IdLog *log)
{
	List *rows = event_ids_after(log->board, log->loaded_through);
	int64 limit = log->count + IDS_A_STEP;

	for (int i = 0; i < list_length(rows) && log->count < limit; i++)
	{
		const IdRow *row = list_nth(rows, i);

		id_set_add(log->set, event_ids_of(row));
		log->count += row->count;
		log->loaded_through = row->id;
	}

	if (rows != NIL)
		return;

	/* A replay deletes rows without updating the stored count, so it is corrected here. */
	progress_set_ids(log->board, log->count, DT_NOBEGIN);
	log->count_at_start = log->count;
	log->is_loaded = true;
}

bool
id_log_must_forget(const IdLog *log, TimestampTz counted_before)
{
	return log->oldest_counted_at < counted_before ||
	       log->count - log->oldest_count >= log->board->id_limit;
}

bool
id_log_forget_some(IdLog *log, TimestampTz counted_before)
{
	List *rows = event_ids_after(log->board, log->forgotten_through);
	int64 after = log->forgotten_through;
	int64 limit = log->count - IDS_A_STEP;
	TimestampTz horizon = DT_NOBEGIN;
	ListCell *cell;

	log->oldest_counted_at = DT_NOEND;
	log->oldest_count = 0;
	foreach (cell, rows)
	{
		const IdRow *row = lfirst(cell);

		log->oldest_counted_at = row->counted_at;
		log->oldest_count = row->count;
		if (log->count <= limit || !id_log_must_forget(log, counted_before))
			break;
		id_set_remove(log->set, event_ids_of(row));
		log->count -= row->count;
		log->forgotten_through = row->id;
		horizon = row->counted_at;
	}
	if (log->forgotten_through == after)
		return false;

	event_ids_delete(log->board, after, log->forgotten_through);
	progress_set_ids(log->board, log->count, horizon);
	return true;
}

bool
id_log_may_merge(const IdLog *log)
{
	return log->has_new_rows;
}

/* Whether a row may join the run of rows that begins with first, and has so many ids. */
static bool
joins_run(const IdRow *first, int run_ids, const IdRow *row)
{
	return first->count < SMALL_ROW_IDS && row->count < SMALL_ROW_IDS && run_ids < MERGED_ROW_IDS &&
	       row->day_start == first->day_start && row->counted_at >= first->counted_at &&
	       row->counted_at - first->counted_at < MERGED_ROW_SPAN;
}

/* The last run is left alone, as it may yet grow. */
bool
id_log_merge_some(IdLog *log)
{
	int64 after = Max(log->merged_through, log->forgotten_through);
	List *run = NIL;
	int run_ids = 0;
	ListCell *cell;

	foreach (cell, event_ids_after(log->board, after))
	{
		IdRow *row = lfirst(cell);

		if (run != NIL && !joins_run(linitial(run), run_ids, row))
		{
			if (list_length(run) > 1)
				event_ids_merge(log->board, run);
			log->merged_through = ((IdRow *) llast(run))->id;
			run = NIL;
			run_ids = 0;
		}
		run = lappend(run, row);
		run_ids += row->count;
	}
	log->has_new_rows = log->merged_through > after;
	return log->has_new_rows;
}
