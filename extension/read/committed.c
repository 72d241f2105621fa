/*
 * Reads under a new snapshot, since the caller's may be old or may show its own uncommitted writes.
 */
#include "postgres.h"

#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "extension/read/committed.h"

QueryScope
committed_begin(void)
{
	/* GetLatestSnapshot would refuse to run in the leader of a parallel query. */
	static SnapshotData latest = {.snapshot_type = SNAPSHOT_MVCC};

	PushCopiedSnapshot(GetSnapshotData(&latest));
	GetActiveSnapshot()->curcid = FirstCommandId;
	return query_begin();
}

void
committed_end(QueryScope scope)
{
	query_end(scope);
	PopActiveSnapshot();
}
