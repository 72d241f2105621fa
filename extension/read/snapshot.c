/* Decides when a shared snapshot will do, and lets one backend at a time compute a window's. */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "common/scoring/formula.h"
#include "extension/read/committed.h"
#include "extension/read/snapshot.h"
#include "common/storage/shared.h"

/* An outdated snapshot serves for this many times its computing time, which bounds the load. */
#define REUSE_FACTOR 10

/* The advisory locks of SQL have 1 or 2 in this field. */
#define LOCK_CLASS 0x524B

/* The header that a snapshot would get if it were begun now. */
static SnapshotHeader
current_header(const Ranking *ranking)
{
	Period unit = period_unit(ranking->window.period);
	SnapshotHeader header = {.began = GetCurrentTimestamp()};
	TimestampTz first = ranking->window.start;
	Formula formula;

	formula_for(ranking->board, ranking->window, &formula);
	for (int i = 0; i < formula.count; i++)
		first = Min(first, formula.terms[i].stored.start);

	Rows rows = query_read(
		"SELECT b.revision, w.count, w.revisions, p.items_sequence,"
		"       (SELECT count(*) FROM ranking._item_change WHERE board_id = $1), p.sequence"
		" FROM ranking._board b JOIN ranking._progress p ON p.board_id = b.id,"
		"      (SELECT count(*), sum(revision)::bigint AS revisions FROM ranking._window"
		"       WHERE board_id = $1 AND period = $2 AND start >= $3 AND start < $4) w"
		" WHERE b.id = $1",
		ARG_INT32(ranking->board->id), ARG_STRING(period_name(unit)), ARG_TIME(first),
		ARG_TIME(ranking->window.end));

	if (rows.count == 0)
		return header;
	header.inputs = (SnapshotInputs){
		.board_revision = rows_int64(rows, 0, 0),
		.stored_windows = rows_int64(rows, 0, 1),
		.stored_revisions = rows_int64(rows, 0, 2),
		.items_sequence = rows_int64(rows, 0, 3),
		.item_changes = rows_int64(rows, 0, 4),
	};
	header.sequence = rows_int64(rows, 0, 5);
	return header;
}

/* Only a board that is counting can outdate snapshots faster than they are computed. */
static bool
may_lag(const Ranking *ranking, const SnapshotHeader *saved)
{
	BoardSlot *slot = slot_find(ranking->board->id);

	if (!ranking->board->active)
		return false;
	if (slot == NULL)
		return RecoveryInProgress();
	return (uint64) saved->sequence >= pg_atomic_read_u64(&slot->synced_sequence);
}

static bool
covers(const Ranking *ranking, const WindowSnapshot *snapshot, int64 board_revision)
{
	return snapshot != NULL && snapshot->header.inputs.board_revision == board_revision &&
	       (ranking->segment.data == NULL || snapshot->header.has_segments);
}

static bool
is_recent(const SnapshotHeader *saved, TimestampTz now)
{
	return llabs(now - saved->finished) < REUSE_FACTOR * (saved->finished - saved->began);
}

static bool
will_do(const Ranking *ranking, const WindowSnapshot *snapshot, const SnapshotHeader *current)
{
	if (!covers(ranking, snapshot, current->inputs.board_revision))
		return false;
	return memcmp(&snapshot->header.inputs, &current->inputs, sizeof(SnapshotInputs)) == 0 ||
	       (is_recent(&snapshot->header, current->began) && may_lag(ranking, &snapshot->header));
}

/* The caller holds the window's lock. Whoever held it before may have done the work. */
static const WindowSnapshot *
share_or_build(const Ranking *ranking)
{
	QueryScope scope = committed_begin();
	SnapshotHeader current = current_header(ranking);
	const WindowSnapshot *saved = snapshot_map(ranking);

	if (will_do(ranking, saved, &current))
	{
		committed_end(scope);
		return saved;
	}

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "ranking snapshot", ALLOCSET_SMALL_SIZES);
	WindowSnapshot *snapshot = MemoryContextAllocZero(context, sizeof(WindowSnapshot));

	snapshot->header = current;
	snapshot->header.has_segments = ranking->segment.data || (saved && saved->header.has_segments);
	snapshot_build(snapshot, ranking->board->id, ranking->window);
	committed_end(scope);

	snapshot->header.finished = GetCurrentTimestamp();
	if (!snapshot_save(ranking, snapshot))
		snapshot_keep(ranking, snapshot);
	return snapshot;
}

static const WindowSnapshot *
share(const Ranking *ranking)
{
	const WindowSnapshot *kept = snapshot_kept(ranking);
	const WindowSnapshot *saved = kept != NULL ? kept : snapshot_map(ranking);

	if (saved == NULL)
		return NULL;

	/* Asking whether it is outdated would cost more than the answer that it gives. */
	if (covers(ranking, saved, ranking->board->revision) &&
	    is_recent(&saved->header, GetCurrentTimestamp()) && may_lag(ranking, &saved->header))
		return saved;

	QueryScope scope = committed_begin();
	SnapshotHeader current = current_header(ranking);

	committed_end(scope);
	return will_do(ranking, saved, &current) ? saved : NULL;
}

/* No two windows of a period start in the same minute. The key repeats after about 1,000 years. */
static uint32
lock_key(Window window)
{
	return (uint32) (window.start / USECS_PER_MINUTE * PERIOD_COUNT + window.period);
}

const WindowSnapshot *
snapshot_open(const Ranking *ranking)
{
	const WindowSnapshot *snapshot = share(ranking);
	LOCKTAG lock;

	if (snapshot != NULL)
		return snapshot;

	SET_LOCKTAG_ADVISORY(lock, MyDatabaseId, lock_key(ranking->window), ranking->board->id,
	                     LOCK_CLASS);
	(void) LockAcquire(&lock, ExclusiveLock, false, false);
	snapshot = share_or_build(ranking);
	LockRelease(&lock, ExclusiveLock, false);
	return snapshot;
}
