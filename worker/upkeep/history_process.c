/* Starts the process that writes history, and is its entry point. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/dsm.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/base/background.h"
#include "common/base/clock.h"
#include "common/storage/history.h"
#include "common/storage/locks.h"
#include "common/storage/query.h"
#include "worker/process.h"
#include "worker/upkeep/history_process.h"

/* The process begins no step after this long, so that others get a chance at its slot. */
#define LIFETIME_MS 3000

PGDLLEXPORT void ranking_history_main(Datum argument);

/* This is in shared memory. The worker reads the outcome only after the process has ended. */
typedef struct HistoryTask
{
	Oid database;
	int32 board_id;
	HistoryOutcome outcome;
} HistoryTask;

struct HistoryProcess
{
	dsm_segment *segment; /* holds the task */
	BackgroundWorkerHandle *handle;
};

/* Returns NULL if shared memory is full, as parallel queries can make it in a container. */
static dsm_segment *
try_create_segment(void)
{
	MemoryContext caller = CurrentMemoryContext;
	dsm_segment *volatile segment = NULL;

	StartTransactionCommand();
	PG_TRY();
	{
		segment = dsm_create(sizeof(HistoryTask), 0);
		dsm_pin_mapping(segment);
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		AbortCurrentTransaction();
		FlushErrorState();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	return segment;
}

HistoryProcess *
history_process_start(int32 board_id)
{
	/* A process slot that is free now may be the one that a restarting worker has just left. */
	if (slots_await_workers())
		return NULL;

	BackgroundWorker description = background_process("ranking history", "ranking_history_main");
	HistoryProcess process = {try_create_segment()};

	if (process.segment == NULL)
		return NULL;
	*(HistoryTask *) dsm_segment_address(process.segment) = (HistoryTask){
		MyDatabaseId, board_id, {.error = "its process was stopped; see the server log"}};

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	HistoryProcess *started = NULL;

	if (process_start(&description, UInt32GetDatum(dsm_segment_handle(process.segment)),
	                  &process.handle))
		started = memcpy(palloc(sizeof(process)), &process, sizeof(process));
	else
		dsm_detach(process.segment);
	MemoryContextSwitchTo(caller);
	return started;
}

bool
history_process_has_ended(const HistoryProcess *process)
{
	pid_t pid;

	return GetBackgroundWorkerPid(process->handle, &pid) == BGWH_STOPPED;
}

pid_t
history_process_pid(const HistoryProcess *process)
{
	pid_t pid;

	return GetBackgroundWorkerPid(process->handle, &pid) == BGWH_STARTED ? pid : 0;
}

HistoryOutcome
history_process_collect(HistoryProcess *process)
{
	HistoryOutcome outcome = ((HistoryTask *) dsm_segment_address(process->segment))->outcome;

	dsm_detach(process->segment);
	pfree(process->handle);
	pfree(process);
	return outcome;
}

/* Returns whether more is due. */
static bool
write_some(int32 board_id)
{
	bool has_more = false;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (lock_extension() && strcmp(extension_version(), RANKING_VERSION) == 0)
	{
		PushActiveSnapshot(GetTransactionSnapshot());

		QueryScope scope = query_begin();

		query_insist_on_indexes();
		has_more = history_write_some(board_id);
		query_end(scope);
		PopActiveSnapshot();
	}
	CommitTransactionCommand();
	return has_more;
}

static HistoryOutcome
write_for_a_while(int32 board_id)
{
	int64 until = clock_ms() + LIFETIME_MS;

	while (write_some(board_id))
		if (clock_ms() >= until)
			return (HistoryOutcome){.has_more = true};
	return (HistoryOutcome){0};
}

void
ranking_history_main(Datum argument)
{
	dsm_segment *segment = dsm_attach(DatumGetUInt32(argument));

	/* The worker has exited meanwhile. */
	if (segment == NULL)
		return;

	HistoryTask *task = dsm_segment_address(segment);

	process_connect(task->database);

	/* What a crash loses is written again. */
	SetConfigOption("synchronous_commit", "off", PGC_SUSET, PGC_S_OVERRIDE);
	pgstat_report_activity(STATE_RUNNING, "ranking history");

	/* The worker logs the error, and only if it is new. */
	PG_TRY();
	{
		task->outcome = write_for_a_while(task->board_id);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(TopMemoryContext);
		slot_fit_message(task->outcome.error, CopyErrorData()->message);
		FlushErrorState();
		AbortOutOfAnyTransaction();
	}
	PG_END_TRY();
}
