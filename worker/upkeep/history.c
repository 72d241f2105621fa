/* Writes history and deletes expired totals, a short step at a time. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "common/storage/history.h"
#include "worker/upkeep/history.h"

#define IDLE_MS 10000

/*
 * A window's last events arrive a moment after it closes. Waiting saves writing its history twice.
 */
#define AFTER_TURN_MS 1000

struct HistoryWriter
{
	Worker *worker;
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
	writer->next_step_ms = clock_ms() + AFTER_TURN_MS;
}

bool
history_writer_is_due(const HistoryWriter *writer)
{
	return clock_ms() >= writer->next_step_ms;
}

/*
 * An error here must not stop the counting, so it only becomes a trouble. Returns whether more is
 * due.
 */
static bool
try_to_maintain(Worker *worker)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile bool more = false;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		more = history_maintain(worker->board->id);
		ReleaseCurrentSubTransaction();
		trouble_clear(worker, TROUBLE_HISTORY);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		trouble_report(worker, TROUBLE_HISTORY, "could not write history: %s", error->message);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return more;
}

void
history_writer_step(HistoryWriter *writer)
{
	int64 started = clock_ms();

	transaction_begin(writer->worker);

	bool more = try_to_maintain(writer->worker);

	transaction_commit_async(writer->worker);

	/* While more is due, history gets at most half of the worker's time. */
	writer->next_step_ms = clock_ms() + (more ? clock_ms() - started : IDLE_MS);
}
