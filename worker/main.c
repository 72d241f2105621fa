/* The entry point of a board's worker, which holds the board's slot for as long as it runs. */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "worker/pipeline.h"
#include "worker/process.h"
#include "worker/transaction.h"
#include "worker/worker.h"

PGDLLEXPORT void ranking_worker_main(Datum argument);

static void
leave_slot(int code, Datum argument)
{
	Worker *worker = (Worker *) DatumGetPointer(argument);

	if (code != 0 && !worker->error_reported)
		slot_set_trouble(worker->slot, TROUBLE_WORKER,
		                 "the worker was stopped and will be started again: see the server log");
	pg_atomic_write_u64(&worker->slot->generation, 0);
	pg_atomic_write_u32(&worker->slot->extra_threads, 0);
	SpinLockAcquire(&worker->slot->mutex);
	worker->slot->pid = 0;
	worker->slot->latch = NULL;
	worker->slot->memory_bytes = 0;
	worker->slot->activity.lag_seen_ms = 0;
	SpinLockRelease(&worker->slot->mutex);
	launcher_wake();
}

/* Returns false if the slot already has a worker, perhaps one that an earlier launcher started. */
static bool
enter_slot(Worker *worker)
{
	SpinLockAcquire(&worker->slot->mutex);

	bool vacant = worker->slot->pid == 0;

	if (vacant)
	{
		worker->slot->pid = MyProcPid;
		worker->slot->latch = MyLatch;
	}
	SpinLockRelease(&worker->slot->mutex);
	return vacant;
}

static void
name_board_in_errors(void *argument)
{
	const Worker *worker = argument;

	if (worker->board != NULL)
		errcontext("worker of board \"%s\"", worker->board->name);
}

static void
show_error_in_status(Worker *worker)
{
	MemoryContextSwitchTo(TopMemoryContext);

	ErrorData *error = CopyErrorData();

	slot_set_trouble(worker->slot, TROUBLE_WORKER,
	                 error->hint == NULL ? error->message
	                                     : psprintf("%s. %s", error->message, error->hint));
	worker->error_reported = true;
}

static void
run(Worker *worker, Oid database)
{
	process_connect(database);
	MemoryContextSwitchTo(TopMemoryContext);
	worker_note_connections(worker);

	/* The last worker's error stays in the status until this one has shown that it can work. */
	for (int kind = TROUBLE_WORKER + 1; kind < TROUBLE_COUNT; kind++)
		trouble_clear(worker, kind);

	worker->board = transaction_load_board(worker, worker->board_id);
	pgstat_report_appname(psprintf("ranking %s", worker->board->name));
	pg_atomic_write_u64(&worker->slot->revision, worker->board->revision);
	pipeline_run(worker);
}

void
ranking_worker_main(Datum argument)
{
	/* Neither is on the stack, as both are still used while the process exits after an ERROR. */
	Worker *worker = MemoryContextAllocZero(TopMemoryContext, sizeof(Worker));
	ErrorContextCallback *naming = MemoryContextAlloc(TopMemoryContext, sizeof(*naming));
	Oid database;

	worker->slot = slot_at(DatumGetInt32(argument));
	if (!enter_slot(worker))
		return;
	before_shmem_exit(leave_slot, PointerGetDatum(worker));
	slot_identify(worker->slot, &database, &worker->board_id, &worker->requests_seen);
	if (!OidIsValid(database))
		return;

	*naming = (ErrorContextCallback){.callback = name_board_in_errors, .arg = worker};
	error_context_stack = naming;
	PG_TRY();
	{
		run(worker, database);
	}
	PG_CATCH();
	{
		show_error_in_status(worker);
		PG_RE_THROW();
	}
	PG_END_TRY();
}
