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
#include "worker/launcher.h"
#include "worker/pipeline.h"
#include "worker/transaction.h"
#include "worker/worker.h"

PGDLLEXPORT void ranking_worker_main(Datum argument);

static Worker this_worker;
Worker *const MyWorker = &this_worker;

static int32 board_id;
static uint64 requests_at_start;
static char *connections_at_start;
static bool error_reported;

void
trouble_report(Worker *worker, Trouble kind, const char *format, ...)
{
	char message[TROUBLE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (slot_set_trouble(MyWorker->slot, kind, message))
		ereport(WARNING, errmsg("ranking: %s", message));
}

void
trouble_clear(Worker *worker, Trouble kind)
{
	/* Only this process sets them while it runs, so it may look without the lock. */
	if (MyWorker->slot->troubles[kind][0] != '\0')
		slot_set_trouble(MyWorker->slot, kind, NULL);
}

void
worker_restart(Worker *worker)
{
	slot_request(board_id);
	proc_exit(0);
}

void
worker_retire(Worker *worker)
{
	slot_release(MyWorker->slot, requests_at_start);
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

/* All that the connections depend on, to tell whether a reload changes any of it. */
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

void
worker_heed_signals(Worker *worker)
{
	CHECK_FOR_INTERRUPTS();
	if (MyWorker->slot->requests != requests_at_start)
		worker_restart(MyWorker);
	if (!ConfigReloadPending && !pg_atomic_read_u32(&MyWorker->slot->must_reload))
		return;

	ConfigReloadPending = false;
	pg_atomic_exchange_u32(&MyWorker->slot->must_reload, false);
	ProcessConfigFile(PGC_SIGHUP);

	char *connections = describe_connections();

	if (strcmp(connections, connections_at_start) != 0)
		worker_restart(MyWorker);
	pfree(connections);
}

static void
leave_slot(int code, Datum argument)
{
	if (code != 0 && !error_reported)
		slot_set_trouble(MyWorker->slot, TROUBLE_WORKER,
		                 "the worker was stopped and will be started again: see the server log");
	pg_atomic_write_u64(&MyWorker->slot->generation, 0);
	SpinLockAcquire(&MyWorker->slot->mutex);
	MyWorker->slot->pid = 0;
	MyWorker->slot->latch = NULL;
	MyWorker->slot->memory_bytes = 0;
	MyWorker->slot->activity.lag_seen_ms = 0;
	SpinLockRelease(&MyWorker->slot->mutex);
	launcher_wake();
}

/* Two launchers, one just after the other, may each have started a worker. */
static bool
enter_slot(void)
{
	SpinLockAcquire(&MyWorker->slot->mutex);

	bool vacant = MyWorker->slot->pid == 0;

	if (vacant)
	{
		MyWorker->slot->pid = MyProcPid;
		MyWorker->slot->latch = MyLatch;
	}
	SpinLockRelease(&MyWorker->slot->mutex);
	return vacant;
}

static void
name_board_in_errors(void *argument)
{
	if (MyWorker->board != NULL)
		errcontext("worker of board \"%s\"", MyWorker->board->name);
}

static void
show_error_in_status(void)
{
	MemoryContextSwitchTo(TopMemoryContext);

	ErrorData *error = CopyErrorData();

	slot_set_trouble(MyWorker->slot, TROUBLE_WORKER,
	                 error->hint == NULL ? error->message
	                                     : psprintf("%s. %s", error->message, error->hint));
	error_reported = true;
}

static void
run(Oid database)
{
	process_connect(database);
	MemoryContextSwitchTo(TopMemoryContext);
	connections_at_start = describe_connections();

	/* An error of the last worker's stays in view until this one has shown that it can work. */
	for (int kind = TROUBLE_WORKER + 1; kind < TROUBLE_COUNT; kind++)
		trouble_clear(MyWorker, kind);

	MyWorker->board = transaction_load_board(board_id);
	pgstat_report_appname(psprintf("ranking %s", MyWorker->board->name));
	pg_atomic_write_u64(&MyWorker->slot->revision, MyWorker->board->revision);
	pipeline_run();
}

void
ranking_worker_main(Datum argument)
{
	static ErrorContextCallback naming = {.callback = name_board_in_errors};
	Oid database;

	MyWorker->slot = slot_at(DatumGetInt32(argument));
	if (!enter_slot())
		return;
	before_shmem_exit(leave_slot, (Datum) 0);
	slot_identify(MyWorker->slot, &database, &board_id, &requests_at_start);
	if (!OidIsValid(database))
		return;

	error_context_stack = &naming;
	PG_TRY();
	{
		run(database);
	}
	PG_CATCH();
	{
		show_error_in_status();
		PG_RE_THROW();
	}
	PG_END_TRY();
}
