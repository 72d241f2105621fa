/* The worker's transactions, each of which first makes sure that its board still stands. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/storage/boards.h"
#include "common/storage/locks.h"
#include "worker/transaction.h"
#include "worker/worker.h"

static QueryScope scope;
static MemoryContext outside;

static void
renew_snapshot(void)
{
	PopActiveSnapshot();
	PushActiveSnapshot(GetTransactionSnapshot());
}

/* Returns the version of the installed SQL. */
static const char *
open_transaction(void)
{
	outside = CurrentMemoryContext;
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	pgstat_report_activity(STATE_RUNNING, "ranking");

	/* DROP EXTENSION takes this lock before any table's, so the two can't deadlock. */
	Oid extension = get_extension_oid("ranking", true);

	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	if (!OidIsValid(extension) || get_extension_oid("ranking", true) != extension)
		worker_retire(MyWorker);

	PushActiveSnapshot(GetTransactionSnapshot());
	scope = query_begin();
	query_insist_on_indexes();
	return extension_version();
}

static void
require_same_board(Rows board)
{
	if (board.count == 0 || rows_int64(board, 0, 0) != MyWorker->board->revision ||
	    (uint64) rows_int64(board, 0, 1) != MyWorker->board->id_seed)
		worker_restart(MyWorker);
}

static void
open_at_our_version(void)
{
	if (strcmp(open_transaction(), RANKING_VERSION) != 0)
		worker_restart(MyWorker);
}

void
transaction_begin(Worker *worker)
{
	open_at_our_version();
	lock_worker(MyWorker->board->id);
	renew_snapshot();
	require_same_board(query_read("SELECT revision, id_seed FROM ranking._board WHERE id = $1",
	                              ARG_INT32(MyWorker->board->id)));
}

void
transaction_begin_reading(Worker *worker)
{
	open_at_our_version();
	require_same_board(query_read("SELECT revision, id_seed FROM ranking._board WHERE id = $1",
	                              ARG_INT32(MyWorker->board->id)));
}

void
transaction_commit(Worker *worker)
{
	query_end(scope);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(outside);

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
transaction_load_board(int32 board_id)
{
	const char *version;

	while (strcmp(version = open_transaction(), RANKING_VERSION) != 0)
	{
		trouble_report(
			MyWorker, TROUBLE_WORKER,
			"the library is version %s but the extension is %s: run ALTER EXTENSION ranking UPDATE, or restart the server with the matching library",
			RANKING_VERSION, version);
		transaction_commit(MyWorker);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1000,
		                 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		worker_heed_signals(MyWorker);
	}

	MemoryContextSwitchTo(TopMemoryContext);

	const Board *board = board_load(board_id);

	if (board == NULL || !board->active)
		worker_retire(MyWorker);
	transaction_commit(MyWorker);
	return board;
}
