/* Paces the worker's upkeep. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "worker/commit.h"
#include "worker/compaction.h"
#include "worker/ids.h"
#include "worker/ingest.h"
#include "worker/pipeline.h"
#include "worker/publish/scoreboard.h"
#include "worker/sync.h"
#include "worker/upkeep.h"
#include "worker/worker.h"

#define HISTORY_MS 10000
#define FORGET_MS 1000
#define POLL_MS 1000
#define MAX_LEADERS_REST_MS 3000

/* The last events of a window are a moment late, and would have its history written twice. */
#define AFTER_TURN_MS 1000

static int64 next_forget_ms;
static int64 next_history_ms;
static int64 next_leaders_ms;
static int64 next_poll_ms;

void
upkeep_note_turn(void)
{
	next_history_ms = clock_ms() + AFTER_TURN_MS;
}

/* Trouble with history must not stop the counting. Returns whether more is due. */
static bool
try_to_maintain(void)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile bool more = false;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		more = rows_bool(
			query_write("SELECT ranking._maintain($1)", ARG_INT32(MyWorker->board->id)), 0, 0);
		ReleaseCurrentSubTransaction();
		trouble_clear(MyWorker, TROUBLE_HISTORY);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		trouble_report(MyWorker, TROUBLE_HISTORY, "could not write history: %s", error->message);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return more;
}

static void
keep_history(void)
{
	int64 started = clock_ms();

	/* Expiry must not take a window that the batch is about to count in. */
	if (ingest_pending() > 0)
		commit_batch();
	transaction_begin(MyWorker);

	bool more = try_to_maintain();

	transaction_commit_async(MyWorker);
	next_history_ms = clock_ms() + (more ? clock_ms() - started : HISTORY_MS);
}

/* In about a tenth of the worker's time. */
static void
choose_leaders(void)
{
	int64 started = clock_ms();

	scoreboard_choose_leaders(MyScoreboard);
	next_leaders_ms = clock_ms() + Min(10 * (clock_ms() - started + 1), MAX_LEADERS_REST_MS);
}

static void
forget_ids(void)
{
	transaction_begin(MyWorker);

	bool more = ids_forget_some();

	transaction_commit_async(MyWorker);
	next_forget_ms = more ? 0 : clock_ms() + FORGET_MS;
}

/* Nothing wakes us for a prepared transaction's rows, or when the extension is dropped. */
bool
upkeep_poll(void)
{
	if (clock_ms() < next_poll_ms)
		return false;
	commit_mark_rows();
	next_poll_ms = clock_ms() + POLL_MS;
	return true;
}

bool
upkeep_step(bool backlog)
{
	int64 now = clock_ms();

	if (now >= next_forget_ms && ids_are_due())
		forget_ids();
	else if (now >= next_leaders_ms && scoreboard_leaders_are_stale(MyScoreboard))
		choose_leaders();
	else if (!sync_is_waiting() && upkeep_poll())
		return true;
	else if (scoreboard_is_loading(MyScoreboard))
		return false;
	else if (now >= next_history_ms && !backlog && !commit_is_replaying())
		keep_history();
	else
		return compaction_step(backlog || sync_is_waiting());
	return true;
}
