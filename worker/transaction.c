/* The worker's transactions. Each first makes sure that the board is as the worker loaded it. */
#include "postgres.h"

#include "access/xact.h"
#include "pgstat.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/storage/boards.h"
#include "common/storage/locks.h"
#include "worker/transaction.h"
#include "worker/worker.h"

#define VERSION_POLL_MS 1000

/* Returns the version of the installed SQL. The worker retires if the extension is gone. */
static const char *
open_transaction(Worker *worker)
{
	Assert(worker->outer_context == NULL);
	worker->outer_context = CurrentMemoryContext;
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	pgstat_report_activity(STATE_RUNNING, "ranking");
	if (!lock_extension())
		worker_retire(worker);

	PushActiveSnapshot(GetTransactionSnapshot());
	worker->scope = query_begin();
	query_insist_on_indexes();
	return extension_version();
}

static void
open_at_our_version(Worker *worker)
{
	if (strcmp(open_transaction(worker), RANKING_VERSION) != 0)
		worker_restart(worker);
}

static void
require_same_board(Worker *worker)
{
	int64 revision = board_revision_if_counting_same(worker->board);

	if (revision == 0)
		worker_restart(worker);
	if (revision != worker->revision)
		worker->minutes_since = board_minutes_since(worker->board);
	worker->revision = revision;
}

void
transaction_begin(Worker *worker)
{
	open_at_our_version(worker);
	lock_worker(worker->board->id);

	/* A change to the board may have committed while we waited for the lock. */
	PopActiveSnapshot();
	PushActiveSnapshot(GetTransactionSnapshot());
	require_same_board(worker);
}

void
transaction_begin_reading(Worker *worker)
{
	open_at_our_version(worker);
	require_same_board(worker);
}

void
transaction_commit(Worker *worker)
{
	Assert(worker->outer_context != NULL);
	query_end(worker->scope);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(worker->outer_context);
	worker->outer_context = NULL;

	/* Without this, autovacuum would never hear of our writes. */
	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, NULL);
}

void
transaction_commit_async(Worker *worker)
{
	(void) set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION,
	                         GUC_ACTION_LOCAL, true, ERROR, false);
	transaction_commit(worker);
}

const Board *
transaction_load_board(Worker *worker, int32 board_id)
{
	const char *version;

	while (strcmp(version = open_transaction(worker), RANKING_VERSION) != 0)
	{
		trouble_report(
			worker, TROUBLE_WORKER,
			"the library is version %s but the extension is %s: run ALTER EXTENSION ranking UPDATE, or restart the server with the matching library",
			RANKING_VERSION, version);
		transaction_commit(worker);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, VERSION_POLL_MS,
		                 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		worker_heed_signals(worker);
	}

	MemoryContextSwitchTo(TopMemoryContext);

	const Board *board = board_load(board_id);

	if (board == NULL || !board->active)
		worker_retire(worker);
	transaction_commit(worker);
	return board;
}
