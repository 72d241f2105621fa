/* Keeps in the backend's memory the latest snapshot that could not be written to a file. */
#include "postgres.h"

#include "utils/memutils.h"

#include "extension/read/snapshot.h"

/* Answers point into a snapshot, so it is freed only when the last of its holders has let go. */
typedef struct KeptSnapshot
{
	WindowSnapshot *snapshot;
	uint64 ranking; /* its ranking_id_hash */
	int holders;
} KeptSnapshot;

static KeptSnapshot *latest;
static MemoryContext latest_holder; /* a child of the transaction's context */

static void
let_go(void *argument)
{
	KeptSnapshot *kept = argument;

	if (--kept->holders == 0)
		MemoryContextDelete(GetMemoryChunkContext(kept));
}

static void
forget_latest(void *unused)
{
	latest = NULL;
}

static void
on_reset(MemoryContext context, MemoryContextCallbackFunction function, void *argument)
{
	MemoryContextCallback *callback = MemoryContextAlloc(context, sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){.func = function, .arg = argument};
	MemoryContextRegisterResetCallback(context, callback);
}

static void
hold(KeptSnapshot *kept, MemoryContext holder)
{
	on_reset(holder, let_go, kept);
	kept->holders++;
}

void
snapshot_keep(RankingId ranking, WindowSnapshot *snapshot)
{
	MemoryContext context = GetMemoryChunkContext(snapshot);
	KeptSnapshot *kept = MemoryContextAlloc(context, sizeof(KeptSnapshot));

	*kept = (KeptSnapshot){snapshot, ranking_id_hash(ranking)};
	hold(kept, CurrentMemoryContext);
	MemoryContextSetParent(context, TopMemoryContext);

	if (latest != NULL)
		MemoryContextDelete(latest_holder);
	latest_holder =
		AllocSetContextCreate(TopTransactionContext, "ranking kept snapshot", ALLOCSET_SMALL_SIZES);
	hold(kept, latest_holder);
	on_reset(latest_holder, forget_latest, NULL);
	latest = kept;
}

const WindowSnapshot *
snapshot_kept(RankingId ranking)
{
	if (latest == NULL || latest->ranking != ranking_id_hash(ranking))
		return NULL;
	hold(latest, CurrentMemoryContext);
	return latest->snapshot;
}
