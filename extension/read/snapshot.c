/* Decides when a shared snapshot will do, and lets one backend at a time compute a window's. */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "common/storage/shared.h"
#include "extension/read/committed.h"
#include "extension/read/snapshot.h"

/*
 * An outdated snapshot is still served for this many times as long as it took to compute. That
 * bounds the share of a core spent on recomputing it.
 */
#define REUSE_FACTOR 10

/*
 * The advisory locks that SQL takes have 1 or 2 in this field of the tag, so they can't collide
 * with ours.
 */
#define LOCK_CLASS 0x524B

/* Returns the header that a snapshot would get if it were computed now. */
static SnapshotHeader
current_header(const Ranking *ranking)
{
	SnapshotHeader header = {.began = GetCurrentTimestamp()};

	header.version = ranking_version_load(ranking->id, &header.sequence);
	return header;
}

/*
 * Returns whether an outdated snapshot may be served. That is allowed only while the board is
 * counting, and never if a sync has promised newer data.
 */
static bool
may_lag(const Ranking *ranking, const SnapshotHeader *saved)
{
	BoardSlot *slot = slot_find(ranking->id.list->board->id);

	if (!ranking->id.list->board->active)
		return false;
	if (slot == NULL)
		return RecoveryInProgress();
	return (uint64) saved->sequence >= pg_atomic_read_u64(&slot->synced_sequence);
}

static bool
covers(const Ranking *ranking, const WindowSnapshot *snapshot, int64 board_revision)
{
	return snapshot != NULL && snapshot->header.version.board_revision == board_revision &&
	       (ranking->segment.data == NULL || snapshot->header.has_segments);
}

static bool
is_recent(const SnapshotHeader *saved, TimestampTz now)
{
	return llabs(now - saved->finished) < REUSE_FACTOR * (saved->finished - saved->began);
}

static bool
is_usable(const Ranking *ranking, const WindowSnapshot *snapshot, const SnapshotHeader *current)
{
	if (!covers(ranking, snapshot, current->version.board_revision))
		return false;
	return memcmp(&snapshot->header.version, &current->version, sizeof(RankingVersion)) == 0 ||
	       (is_recent(&snapshot->header, current->began) && may_lag(ranking, &snapshot->header));
}

/* The caller holds the window's lock. Whoever held it before may have done the work. */
static const WindowSnapshot *
share_or_build(const Ranking *ranking)
{
	QueryScope scope = committed_begin();
	SnapshotHeader current = current_header(ranking);
	const WindowSnapshot *saved = snapshot_map(ranking->id);

	if (is_usable(ranking, saved, &current))
	{
		committed_end(scope);
		return saved;
	}

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "ranking snapshot", ALLOCSET_SMALL_SIZES);
	WindowSnapshot *snapshot = MemoryContextAllocZero(context, sizeof(WindowSnapshot));

	snapshot->header = current;
	snapshot->header.has_segments = ranking->segment.data || (saved && saved->header.has_segments);
	snapshot_build(snapshot, ranking->id);
	committed_end(scope);

	snapshot->header.finished = GetCurrentTimestamp();
	if (!snapshot_save(ranking->id, snapshot))
		snapshot_keep(ranking->id, snapshot);
	return snapshot;
}

static const WindowSnapshot *
share(const Ranking *ranking)
{
	const WindowSnapshot *kept = snapshot_kept(ranking->id);
	const WindowSnapshot *saved = kept != NULL ? kept : snapshot_map(ranking->id);

	if (saved == NULL)
		return NULL;

	/*
	 * A recent snapshot is served without checking its version, which would cost more than the read
	 * itself.
	 */
	if (covers(ranking, saved, ranking->id.list->board->revision) &&
	    is_recent(&saved->header, GetCurrentTimestamp()) && may_lag(ranking, &saved->header))
		return saved;

	QueryScope scope = committed_begin();
	SnapshotHeader current = current_header(ranking);

	committed_end(scope);
	return is_usable(ranking, saved, &current) ? saved : NULL;
}

const WindowSnapshot *
snapshot_open(const Ranking *ranking)
{
	const WindowSnapshot *snapshot = share(ranking);
	LOCKTAG lock;

	if (snapshot != NULL)
		return snapshot;

	SET_LOCKTAG_ADVISORY(lock, MyDatabaseId, (uint32) ranking_id_hash(ranking->id),
	                     ranking->id.list->board->id, LOCK_CLASS);
	(void) LockAcquire(&lock, ExclusiveLock, false, false);
	snapshot = share_or_build(ranking);
	LockRelease(&lock, ExclusiveLock, false);
	return snapshot;
}
