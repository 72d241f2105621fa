/*
 * The launcher keeps a worker running for every slot that is taken.
 *
 * Backends take a slot when they commit a change to a board. After a restart no slot is taken, and
 * only a process connected to a database can see its boards, so a scout visits each database once.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "common/storage/query.h"
#include "common/storage/shared.h"
#include "worker/launcher.h"

#define FIRST_BACKOFF_MS 500
#define MAX_BACKOFF_MS 10000
#define NAP_MS 250

PGDLLEXPORT void ranking_launcher_main(Datum argument);
PGDLLEXPORT void ranking_scout_main(Datum argument);

/* One child at a time, and when the next may start. */
typedef struct Launch
{
	BackgroundWorkerHandle *handle;
	uint64 requests;
	TimestampTz started_at;
	TimestampTz stopped_at;
	int backoff_ms;
} Launch;

static Launch workers[MAX_BOARDS];
static Launch scout;
static List *unscouted;

static BackgroundWorker
describe(const char *type, const char *function)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "ranking",
	};

	strlcpy(worker.bgw_name, type, BGW_MAXLEN);
	strlcpy(worker.bgw_type, type, BGW_MAXLEN);
	strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
	return worker;
}

void
launcher_register(void)
{
	BackgroundWorker launcher = describe("ranking launcher", "ranking_launcher_main");

	launcher.bgw_restart_time = 1;
	RegisterBackgroundWorker(&launcher);
}

void
process_connect(Oid database)
{
	/* A database's owner can set these for all its sessions, and none of them may reach us. */
	static const char *const pinned[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"lock_timeout", "0"},
#if PG_VERSION_NUM >= 170000
		{"transaction_timeout", "0"},
#endif
		{"deadlock_timeout", "100ms"}, /* so that we give way, not the user */
		{"max_parallel_workers_per_gather", "0"},
		{"lc_time", "C"}, /* or to_char, which spells keys, would need a transaction */
	};

	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	for (size_t i = 0; i < lengthof(pinned); i++)
		SetConfigOption(pinned[i][0], pinned[i][1], PGC_SUSET, PGC_S_OVERRIDE);
}

static List *
list_databases(void)
{
	List *databases = NIL;
	HeapTuple tuple;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();

	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);
		MemoryContext transaction = MemoryContextSwitchTo(TopMemoryContext);

		if (database->datallowconn && !database_is_invalid_form(database))
			databases = lappend_oid(databases, database->oid);
		MemoryContextSwitchTo(transaction);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	return databases;
}

static bool
database_exists(Oid database)
{
	List *databases = list_databases();
	bool exists = list_member_oid(databases, database);

	list_free(databases);
	return exists;
}

static bool
is_running(Launch *launch)
{
	pid_t pid;

	if (launch->handle == NULL)
		return false;
	if (GetBackgroundWorkerPid(launch->handle, &pid) != BGWH_STOPPED)
		return true;
	pfree(launch->handle);
	launch->handle = NULL;
	launch->stopped_at = GetCurrentTimestamp();
	if (TimestampDifferenceExceeds(launch->started_at, launch->stopped_at, MAX_BACKOFF_MS))
		launch->backoff_ms = FIRST_BACKOFF_MS;
	return false;
}

static bool
is_due(const Launch *launch)
{
	return TimestampDifferenceExceeds(launch->stopped_at, GetCurrentTimestamp(),
	                                  launch->backoff_ms);
}

/* The pause between starts doubles for as long as the child keeps exiting early. */
static bool
start(Launch *launch, BackgroundWorker *worker, Datum argument)
{
	worker->bgw_main_arg = argument;
	worker->bgw_notify_pid = MyProcPid;
	if (!RegisterDynamicBackgroundWorker(worker, &launch->handle))
		return false;

	launch->backoff_ms = Min(Max(launch->backoff_ms * 2, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
	launch->started_at = GetCurrentTimestamp();
	return true;
}

static void
tend_scout(void)
{
	BackgroundWorker worker = describe("ranking scout", "ranking_scout_main");

	if (is_running(&scout))
		return;
	if (list_member_oid(unscouted, scout_last_database()))
	{
		unscouted = list_delete_oid(unscouted, scout_last_database());
		scout.backoff_ms = 0;
	}
	if (unscouted == NIL || !is_due(&scout))
		return;

	/* To the back of the queue, so that one that fails holds up no other. */
	Oid database = linitial_oid(unscouted);

	unscouted = list_delete_first(unscouted);
	if (!database_exists(database))
		return;
	unscouted = lappend_oid(unscouted, database);
	start(&scout, &worker, ObjectIdGetDatum(database));
}

static void
tend_worker(int index)
{
	BackgroundWorker worker = describe("ranking worker", "ranking_worker_main");
	BoardSlot *slot = slot_at(index);
	Launch *launch = &workers[index];
	Oid database;
	int32 board_id;
	uint64 requests;

	/* A slot with a pid that we have no handle for is an earlier launcher's worker. */
	slot_identify(slot, &database, &board_id, &requests);
	if (is_running(launch) || !OidIsValid(database) || slot->pid != 0)
		return;

	if (requests != launch->requests)
		launch->backoff_ms = 0;
	launch->requests = requests;
	if (!is_due(launch))
		return;

	pg_atomic_write_u32(&slot->must_reload, false);
	if (!database_exists(database))
		slot_release(slot, requests);
	else if (!start(launch, &worker, Int32GetDatum(index)) &&
	         slot_set_trouble(slot, TROUBLE_WORKER, NO_WORKER_SLOT))
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
		        errmsg("ranking: " NO_WORKER_SLOT));
}

/* PostgreSQL discards a SIGHUP that reaches a worker between its fork and its entry point. */
static void
reload_settings(void)
{
	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	for (int i = 0; i < slots_in_use(); i++)
		pg_atomic_write_u32(&slot_at(i)->must_reload, true);
}

void
ranking_launcher_main(Datum argument)
{
	process_connect(InvalidOid);
	launcher_announce(MyLatch);
	scout_announce(InvalidOid);
	unscouted = list_databases();

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
			reload_settings();

		tend_scout();
		for (int i = 0; i < slots_in_use(); i++)
			tend_worker(i);

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, NAP_MS,
		                 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
}

void
ranking_scout_main(Datum argument)
{
	process_connect(DatumGetObjectId(argument));
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (OidIsValid(get_extension_oid("ranking", true)))
	{
		QueryScope scope = query_begin();
		Rows boards = query_read("SELECT id FROM ranking._board WHERE NOT paused ORDER BY id");

		for (int64 i = 0; i < boards.count; i++)
			if (slot_find(rows_int32(boards, i, 0)) == NULL)
				slot_request(rows_int32(boards, i, 0));
		query_end(scope);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	scout_announce(MyDatabaseId);
}
