/* Decides whether a batch goes to the journal or straight to the tables, and commits it. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/storage/journal.h"
#include "common/storage/progress.h"
#include "common/storage/rejected.h"
#include "worker/count/committer.h"

/* The views are at most APPLY_MS behind the last commit, and catch up sooner when events pause. */
#define APPLY_MS 2000
#define PAUSE_MS 500

/* A batch of more events than this costs less to store once than to journal first. */
#define JOURNALED_EVENTS 20000
#define JOURNALED_ORDER_BYTES (256 * 1024)

Committer *
committer_create(Worker *worker)
{
	Committer *committer = MemoryContextAlloc(TopMemoryContext, sizeof(Committer));
	pg_atomic_uint64 *synced = &worker->slot->synced_sequence;

	journal_apply(worker->board, NULL);

	StoredProgress progress = progress_load(worker->board);

	*committer = (Committer){.worker = worker,
	                         .sequence = progress.sequence,
	                         .applied_sequence = progress.sequence,
	                         .replaying = progress.replaying};

	/* A failover may have lost commits that a sync had promised. */
	pg_atomic_write_u64(synced, Min(pg_atomic_read_u64(synced), (uint64) progress.sequence));
	return committer;
}

void
committer_watch_sources(Committer *committer, const List *sources)
{
	committer->health = source_health_create(committer->worker, sources);
}

int64
committer_apply_wait_ms(const Committer *committer)
{
	return Min(committer->applied_ms + APPLY_MS, committer->committed_ms + PAUSE_MS) - clock_ms();
}

static void
mark_new_signals(Committer *committer, const Bitmapset *signals)
{
	for (int id = -1; (id = bms_next_member(signals, id)) >= 0;)
	{
		if (bms_is_member(id, committer->used_signals))
			continue;
		progress_note_signal(committer->worker->board, id);

		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(committer));

		committer->used_signals = bms_add_member(committer->used_signals, id);
		MemoryContextSwitchTo(caller);
	}
}

static int64
order_bytes(const Batch *batch)
{
	int64 bytes = 0;
	ListCell *cell;

	foreach (cell, batch->orders)
		bytes += ((Text *) lfirst(cell))->length;
	return bytes;
}

/* Each row of the journal has a sequence of its own, so a batch that counts nothing has no row. */
static bool
fits_journal(const Committer *committer, const Counts *counts, CommitOptions options)
{
	int64 counted = counts->batch.outcomes.counted;

	return (counted > 0 || counts->batch.orders != NIL) && counted <= JOURNALED_EVENTS &&
	       order_bytes(&counts->batch) <= JOURNALED_ORDER_BYTES && !counts->changed_partitions &&
	       !options.must_apply && !options.takes_item_changes && !options.ends_replay &&
	       committer_apply_wait_ms(committer) > 0;
}

static int64
apply(Committer *committer, const Batch *batch, CommitOptions options)
{
	const Board *board = committer->worker->board;
	int64 bytes = journal_apply(board, batch);

	if (options.takes_item_changes)
		progress_note_items(board);
	if (options.ends_replay)
		progress_end_replay(board);
	source_health_save(committer->health);
	committer->replaying &= !options.ends_replay;
	committer->applied_sequence = batch->sequence;
	committer->applied_ms = clock_ms();
	return bytes;
}

int64
committer_commit(Committer *committer, Counts *counts, CommitOptions options)
{
	const Board *board = committer->worker->board;
	Batch *batch = &counts->batch;
	bool had_journal = committer_has_journal(committer);
	int64 began_ms = clock_ms();
	int64 bytes = 0;

	committer->sequence += batch->outcomes.counted > 0 || batch->windows != NIL ||
	                       batch->orders != NIL || options.takes_item_changes;
	batch->sequence = committer->sequence;
	batch->counted_at = clock_now();
	mark_new_signals(committer, counts->signals);
	rejected_save(board, counts->rejected);
	source_health_add(committer->health, counts);
	if (fits_journal(committer, counts, options))
		journal_append(board, batch);
	else
		bytes = apply(committer, batch, options);
	committer->committed_ms = began_ms;

	/* A standby shows only what is applied, so a later sync relies on this commit as well. */
	if (counts->messages > 0 || had_journal || options.takes_item_changes || options.ends_replay ||
	    options.must_confirm)
		transaction_commit(committer->worker);
	else
		transaction_commit_async(committer->worker);
	return bytes;
}
