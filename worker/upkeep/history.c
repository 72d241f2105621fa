/* Starts the history process, or writes in the worker if none can be had, and paces expiry. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "common/storage/history.h"
#include "worker/upkeep/history.h"
#include "worker/upkeep/history_process.h"

#define IDLE_MS 10000

/*
 * A window's last events arrive a moment after it closes. Waiting saves writing its history twice.
 */
#define AFTER_TURN_MS 1000

/* This is longer than the launcher's nap, so a board that lacks a worker gets the slot first. */
#define BETWEEN_PROCESSES_MS 500

/* Once no process could be started for this long, the worker writes history itself. */
#define PATIENCE_MS 10000

/* A process begins windows only in its first few seconds, so by now one has taken over 30. */
#define STUCK_MS 35000

struct HistoryWriter
{
	Worker *worker;
	HistoryProcess *process; /* NULL while none is running */
	int64 stuck_at_ms;       /* when to report that the process has not ended */
	int64 refused_since_ms;  /* since when none could be started, or 0 */
	int64 locked_since_ms;   /* since when another process has had the locks, or 0 */
	bool has_turned;         /* since it last looked whether history is due */
	int64 next_step_ms;
};

HistoryWriter *
history_writer_create(Worker *worker)
{
	HistoryWriter *writer = MemoryContextAllocZero(TopMemoryContext, sizeof(HistoryWriter));

	writer->worker = worker;
	return writer;
}

void
history_writer_note_turn(HistoryWriter *writer)
{
	writer->has_turned = true;
	writer->next_step_ms = clock_ms() + AFTER_TURN_MS;
}

bool
history_writer_is_due(const HistoryWriter *writer)
{
	if (writer->process == NULL)
		return clock_ms() >= writer->next_step_ms;
	return history_process_has_ended(writer->process) || clock_ms() >= writer->stuck_at_ms;
}

/*
 * Calls a function of common/storage/history.h in a transaction of its own. An error there must not
 * stop the counting, so it is only returned.
 */
static HistoryOutcome
try_in_worker(Worker *worker, bool (*function)(int32 board_id))
{
	HistoryOutcome *outcome = palloc0(sizeof(HistoryOutcome));

	transaction_begin(worker);

	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		outcome->has_more = function(worker->board->id);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		slot_fit_message(outcome->error, CopyErrorData()->message);
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	transaction_commit_async(worker);
	return *outcome;
}

/*
 * Finds out whether history can be written now. Its locks may be with a backup in an open
 * transaction, or with the process of an earlier worker, and that is an error if it lasts.
 */
static HistoryOutcome
look_for_work(HistoryWriter *writer)
{
	HistoryOutcome due = try_in_worker(writer->worker, history_is_due);
	HistoryOutcome work = due.has_more ? try_in_worker(writer->worker, history_is_unlocked) : due;

	if (work.has_more || !due.has_more)
		writer->locked_since_ms = 0;
	else if (writer->locked_since_ms == 0)
		writer->locked_since_ms = clock_ms();
	else if (clock_ms() - writer->locked_since_ms >= STUCK_MS)
		slot_fit_message(work.error, "another transaction has held its lock for over 30 seconds");
	return work;
}

/* Sees to it that the history which is due gets written. */
static HistoryOutcome
begin_writing(HistoryWriter *writer)
{
	writer->has_turned = false;
	writer->stuck_at_ms = clock_ms() + STUCK_MS;

	HistoryOutcome due = look_for_work(writer);

	if (due.has_more)
		writer->process = history_process_start(writer->worker->board->id);
	if (!due.has_more || writer->process != NULL)
	{
		writer->refused_since_ms = 0;
		return due;
	}
	if (writer->refused_since_ms == 0)
		writer->refused_since_ms = clock_ms();
	return clock_ms() - writer->refused_since_ms < PATIENCE_MS
	           ? due
	           : try_in_worker(writer->worker, history_write_some);
}

static void
report_stuck(HistoryWriter *writer)
{
	trouble_report(writer->worker, TROUBLE_HISTORY,
	               "history is waiting: process %d has spent over 30 seconds on one window",
	               (int) history_process_pid(writer->process));
	writer->stuck_at_ms = PG_INT64_MAX;
}

void
history_writer_step(HistoryWriter *writer)
{
	if (writer->process != NULL && !history_process_has_ended(writer->process))
	{
		report_stuck(writer);
		return;
	}

	HistoryProcess *ended = writer->process;
	int64 started = clock_ms();
	int64 least_rest = BETWEEN_PROCESSES_MS;

	writer->process = NULL;

	HistoryOutcome outcome = ended != NULL ? history_process_collect(ended) : begin_writing(writer);

	if (!outcome.has_more && outcome.error[0] == '\0')
	{
		outcome = try_in_worker(writer->worker, history_expire_some);
		least_rest = 0;
	}

	/* A process that has only just been started shows nothing about the last one's error. */
	if (outcome.error[0] != '\0')
		trouble_report(writer->worker, TROUBLE_HISTORY, "could not write history: %s",
		               outcome.error);
	else if (writer->process == NULL)
		trouble_clear(writer->worker, TROUBLE_HISTORY);

	/* While more is due, this gets at most half of the worker's time. */
	if (outcome.has_more)
		writer->next_step_ms = clock_ms() + Max(clock_ms() - started, least_rest);
	else
		writer->next_step_ms = clock_ms() + (writer->has_turned ? AFTER_TURN_MS : IDLE_MS);
}
