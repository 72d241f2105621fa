/*
 * The launcher keeps a worker running for every slot that is taken.
 *
 * A backend takes a slot when it commits a change to a board. After a restart no slot is taken, and
 * only a process that is connected to a database can see its boards. So the launcher runs a scanner
 * in each database in turn, which takes a slot for each board there and exits.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/base/background.h"
#include "common/storage/boards.h"
#include "common/storage/locks.h"
#include "common/storage/query.h"
#include "common/storage/shared.h"
#include "worker/process.h"

#define FIRST_BACKOFF_MS 500
#define MAX_BACKOFF_MS 10000
#define NAP_MS 250

PGDLLEXPORT void ranking_launcher_main(Datum argument);
PGDLLEXPORT void ranking_scanner_main(Datum argument);

/* A process that the launcher starts again and again, one at a time. */
typedef struct Child
{
	BackgroundWorkerHandle *handle; /* NULL while none is running */
	uint64 requests;                /* the slot's count of requests when it was last looked at */
	TimestampTz started_at;
	TimestampTz stopped_at;
	int backoff_ms; /* how long after stopped_at the next one may start */
} Child;

typedef struct Launcher
{
	Child workers[MAX_BOARDS]; /* one for each slot */
	Child scanner;
	List *unscanned; /* the OIDs of the databases that no scanner has finished with */
} Launcher;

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
is_running(Child *child)
{
	pid_t pid;

	if (child->handle == NULL)
		return false;
	if (GetBackgroundWorkerPid(child->handle, &pid) != BGWH_STOPPED)
		return true;
	pfree(child->handle);
	child->handle = NULL;
	child->stopped_at = GetCurrentTimestamp();
	if (TimestampDifferenceExceeds(child->started_at, child->stopped_at, MAX_BACKOFF_MS))
		child->backoff_ms = FIRST_BACKOFF_MS;
	return false;
}

static bool
is_due(const Child *child)
{
	return TimestampDifferenceExceeds(child->stopped_at, GetCurrentTimestamp(), child->backoff_ms);
}

/* The pause between starts doubles for as long as the child keeps exiting early. */
static bool
start(Child *child, BackgroundWorker *worker, Datum argument)
{
	if (!process_start(worker, argument, &child->handle))
		return false;

	child->backoff_ms = Min(Max(child->backoff_ms * 2, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
	child->started_at = GetCurrentTimestamp();
	return true;
}

static void
tend_scanner(Launcher *launcher)
{
	BackgroundWorker process = background_process("ranking scanner", "ranking_scanner_main");
	Child *scanner = &launcher->scanner;

	if (is_running(scanner))
		return;
	if (list_member_oid(launcher->unscanned, scanner_last_database()))
	{
		launcher->unscanned = list_delete_oid(launcher->unscanned, scanner_last_database());
		scanner->backoff_ms = 0;
	}
	if (launcher->unscanned == NIL || !is_due(scanner))
		return;

	/* The database goes to the back of the queue, so that a scan that fails holds up no other. */
	Oid database = linitial_oid(launcher->unscanned);

	launcher->unscanned = list_delete_first(launcher->unscanned);
	if (!database_exists(database))
		return;
	launcher->unscanned = lappend_oid(launcher->unscanned, database);
	start(scanner, &process, ObjectIdGetDatum(database));
}

static void
tend_worker(Launcher *launcher, int index)
{
	BackgroundWorker worker = background_process("ranking worker", "ranking_worker_main");
	BoardSlot *slot = slot_at(index);
	Child *child = &launcher->workers[index];
	Oid database;
	int32 board_id;
	uint64 requests;

	/* If the slot has a pid but we have no handle, an earlier launcher started its worker. */
	slot_identify(slot, &database, &board_id, &requests);
	if (is_running(child) || !OidIsValid(database) || slot->pid != 0)
		return;

	if (requests != child->requests)
		child->backoff_ms = 0;
	child->requests = requests;
	if (!is_due(child))
		return;

	pg_atomic_write_u32(&slot->must_reload, false);
	if (!database_exists(database))
		slot_release(slot, requests);
	else if (!start(child, &worker, Int32GetDatum(index)) &&
	         slot_set_trouble(slot, TROUBLE_WORKER, NO_WORKER_SLOT))
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
		        errmsg("ranking: " NO_WORKER_SLOT));
}

/*
 * PostgreSQL discards a SIGHUP that reaches a worker between its fork and its entry point, so the
 * launcher passes each reload on through the slots.
 */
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
	Launcher *launcher = MemoryContextAllocZero(TopMemoryContext, sizeof(Launcher));

	process_connect(InvalidOid);
	launcher_announce(MyLatch);
	scanner_announce(InvalidOid);
	launcher->unscanned = list_databases();

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
			reload_settings();

		tend_scanner(launcher);
		for (int i = 0; i < slots_in_use(); i++)
			tend_worker(launcher, i);

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, NAP_MS,
		                 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
}

void
ranking_scanner_main(Datum argument)
{
	process_connect(DatumGetObjectId(argument));
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (lock_extension())
	{
		QueryScope scope = query_begin();
		List *boards = boards_unpaused();
		ListCell *cell;

		foreach (cell, boards)
			if (slot_find(lfirst_int(cell)) == NULL)
				slot_request(lfirst_int(cell));
		query_end(scope);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	scanner_announce(MyDatabaseId);
}
