/* Commits a batch. */
#include "postgres.h"

#include "worker/commit.h"
#include "worker/ids.h"
#include "worker/inbox.h"
#include "worker/ingest.h"
#include "worker/kafka/consumer.h"
#include "worker/pipeline.h"
#include "worker/publish/scoreboard.h"
#include "worker/worker.h"

/* A table that backends append to, and how far it has been drained. */
typedef struct Queue
{
	int64 marked;     /* the newest row when it was last looked at */
	int64 oldest;     /* of the rows left by the last drain; PG_INT64_MAX for none */
	int64 stopped_at; /* like oldest, but not reset when the table is looked at */
	int64 drains;     /* how many have taken rows */
} Queue;

static Queue inbox = {.oldest = PG_INT64_MAX};
static Queue item_log = {.oldest = PG_INT64_MAX};
static uint64 feeds_seen;
static int64 sequence;
static bool replaying;

void
commit_load(void)
{
	Rows progress = query_read("SELECT sequence, replaying, remembered_ids FROM ranking._progress"
	                           " WHERE board_id = $1",
	                           ARG_INT32(MyWorker->board->id));

	if (progress.count == 0)
		elog(ERROR, "board has no row in ranking._progress");
	sequence = rows_int64(progress, 0, 0);
	replaying = rows_bool(progress, 0, 1);
	fingerprints_expect(rows_int64(progress, 0, 2));
	pg_atomic_write_u64(
		&MyWorker->slot->synced_sequence,
		Min(pg_atomic_read_u64(&MyWorker->slot->synced_sequence), (uint64) sequence));
}

int64
commit_sequence(void)
{
	return sequence;
}

bool
commit_is_replaying(void)
{
	return replaying;
}

bool
commit_has_rows(void)
{
	return inbox.oldest != PG_INT64_MAX || item_log.oldest != PG_INT64_MAX ||
	       feeds_seen != pg_atomic_read_u64(&MyWorker->slot->feeds);
}

static void
mark(Queue *queue, int64 newest)
{
	queue->marked = newest;
	queue->oldest = newest > 0 ? 0 : PG_INT64_MAX;
}

static void
note_drain(Queue *queue, int64 oldest)
{
	queue->drains += oldest == PG_INT64_MAX || oldest != queue->stopped_at;
	queue->oldest = queue->stopped_at = oldest;
}

void
commit_work(Work *recorded, Work *items)
{
	*recorded = (Work){inbox.oldest != PG_INT64_MAX, inbox.drains};
	*items = (Work){item_log.oldest != PG_INT64_MAX, item_log.drains};
}

void
commit_mark_rows(void)
{
	transaction_begin_reading(MyWorker);
	mark(&inbox, inbox_newest());
	mark(&item_log, catalog_newest_change(MyCatalog));
	transaction_commit(MyWorker);
}

bool
commit_took_rows(void)
{
	return inbox.oldest > inbox.marked && item_log.oldest > item_log.marked;
}

/* The sequence is also a check that no other worker has committed for this board. */
static void
save_progress(OutcomeCounts counts, bool items_changed)
{
	int64 next = sequence + (counts.counted > 0 || items_changed);
	Rows updated = query_write(
		"UPDATE ranking._progress"
		"   SET sequence = $3, items_sequence = CASE WHEN $4 THEN $3 ELSE items_sequence END,"
		"       counted = counted + $5, duplicates = duplicates + $6, ignored = ignored + $7,"
		"       rejected = rejected + $8, remembered_ids = $9, replaying = $10, committed_at = now()"
		" WHERE board_id = $1 AND sequence = $2",
		ARG_INT32(MyWorker->board->id), ARG_INT64(sequence), ARG_INT64(next),
		ARG_BOOL(items_changed), ARG_INT64(counts.counted), ARG_INT64(counts.duplicates),
		ARG_INT64(counts.ignored), ARG_INT64(counts.rejected), ARG_INT64(fingerprints_count()),
		ARG_BOOL(replaying));

	if (updated.count != 1)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("board's progress was changed by another process"));
	sequence = next;
}

void
commit_batch(void)
{
	/* Read before the snapshot is taken, so that rows which it misses are noticed later. */
	uint64 feeds = pg_atomic_read_u64(&MyWorker->slot->feeds);
	bool items_changed = false;
	bool was_replaying = replaying;

	transaction_begin(MyWorker);
	if (commit_has_rows())
	{
		feeds_seen = feeds;
		ingest_refresh();
		note_drain(&inbox, inbox_drain());

		CatalogChanges changes = catalog_drain(MyCatalog);

		scoreboard_touch(MyScoreboard, changes);
		note_drain(&item_log, changes.oldest_left);
		items_changed = changes.took_any;
	}
	if (replaying && consumer_caught_up() && inbox.oldest == PG_INT64_MAX)
		replaying = false;

	OutcomeCounts counts = ingest_save(sequence + 1);
	int64 events = counts.counted + counts.duplicates + counts.ignored + counts.rejected;

	save_progress(counts, items_changed);
	consumer_save();
	if (events > 0 || items_changed || replaying != was_replaying)
		transaction_commit(MyWorker);
	else
		transaction_commit_async(MyWorker);
	consumer_committed();
}
