/* A board's worker: how it starts, reports trouble and ends. */
#include "postgres.h"

#include <sys/stat.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "common/base/settings.h"
#include "worker/pipeline.h"
#include "worker/process.h"
#include "worker/transaction.h"
#include "worker/worker.h"

PGDLLEXPORT void ranking_worker_main(Datum argument);

void
trouble_report(Worker *worker, Trouble kind, const char *format, ...)
{
	char message[TROUBLE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (slot_set_trouble(worker->slot, kind, message))
		ereport(WARNING, errmsg("ranking: %s", message));
}

void
trouble_clear(Worker *worker, Trouble kind)
{
	/* No other process sets a trouble while this one runs, so it may read without the lock. */
	if (worker->slot->troubles[kind][0] != '\0')
		slot_set_trouble(worker->slot, kind, NULL);
}

void
worker_restart(Worker *worker)
{
	slot_request(worker->board_id);
	proc_exit(0);
}

void
worker_retire(Worker *worker)
{
	slot_release(worker->slot, worker->requests_seen);
	proc_exit(0);
}

static void
describe_file(StringInfo description, const char *path)
{
	struct stat file = {0};

	(void) stat(path, &file);
	appendStringInfo(description, "%s %ld.%ld\n", path, (long) file.st_mtim.tv_sec,
	                 file.st_mtim.tv_nsec);
}

/* Describes all that the connections depend on, so that a reload that changes it is noticed. */
static char *
describe_connections(void)
{
	StringInfoData description;

	initStringInfo(&description);
	appendStringInfo(&description, "%s\n%s\n", ranking_kafka_brokers, ranking_redis_url);
	describe_file(&description, ranking_kafka_config_file);
	describe_file(&description, ranking_redis_password_file);
	describe_file(&description, ranking_redis_ca_file);
	return description.data;
}

/* Restarts the worker, unless the changes to its board have left counting as it was. */
static void
follow_board(Worker *worker)
{
	Oid database;

	if (worker->board == NULL)
		worker_restart(worker);

	/* This waits for slot_request to finish, so that it cannot clear the revision written below. */
	slot_identify(worker->slot, &database, &worker->board_id, &worker->requests_seen);
	transaction_begin_reading(worker);
	transaction_commit(worker);
	pg_atomic_write_u64(&worker->slot->revision, worker->revision);
}

void
worker_heed_signals(Worker *worker)
{
	CHECK_FOR_INTERRUPTS();
	if (worker->slot->requests != worker->requests_seen)
		follow_board(worker);
	if (!ConfigReloadPending && !pg_atomic_read_u32(&worker->slot->must_reload))
		return;

	ConfigReloadPending = false;
	pg_atomic_exchange_u32(&worker->slot->must_reload, false);
	ProcessConfigFile(PGC_SIGHUP);

	char *connections = describe_connections();

	if (strcmp(connections, worker->connections_at_start) != 0)
		worker_restart(worker);
	pfree(connections);
}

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
	worker->connections_at_start = describe_connections();

	/* The last worker's error stays in the status until this one has shown that it can work. */
	for (int kind = TROUBLE_WORKER + 1; kind < TROUBLE_COUNT; kind++)
		trouble_clear(worker, kind);

	worker->board = transaction_load_board(worker, worker->board_id);
	pgstat_report_appname(psprintf("ranking %s", worker->board->name));
	worker->revision = worker->board->revision;
	pg_atomic_write_u64(&worker->slot->revision, worker->revision);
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
