/* A board's worker process, and the services that all of its stages use. */
#ifndef RANKING_WORKER_H
#define RANKING_WORKER_H

#include "common/base/clock.h"
#include "common/scoring/board.h"
#include "common/storage/query.h"
#include "common/storage/shared.h"

/*
 * A worker serves one board. It exits when a change affects how the board counts, when a connection
 * setting changes, and after any ERROR. The launcher then starts another, which loads what was
 * committed. Other changes only move the revision, and the scoreboard follows them.
 */
typedef struct Worker
{
	/* It is loaded once, at the start, so its weights, carry and periods may be out of date. */
	const Board *board;
	int64 revision;            /* of the stored board, as the last transaction saw it */
	TimestampTz minutes_since; /* likewise: since when it keeps five-minute totals, or 0 */
	BoardSlot *slot;
	int64 memory_allowed;              /* in bytes, as memory_check last found; 0 before that */
	struct Transformers *transformers; /* for each stage that reads a source */
	uint64 requests_seen; /* slot->requests moves past this when the board has changed */

	/* Only main.c and worker.c use these. */
	int32 board_id;
	char *connections_at_start; /* the settings and files that the connections were made with */
	List *clusters;             /* the names of the Kafka clusters that it reads */
	bool error_reported;        /* the error that ends this process is in the slot */

	/* Only transaction.c uses these, to put back at the commit what a transaction has changed. */
	QueryScope scope;
	MemoryContext outer_context; /* NULL outside a transaction */
} Worker;

/*
 * Begins a transaction with a query scope and an active snapshot. It holds the board's worker lock,
 * so no change to the board can commit until it ends. The worker exits if counting has changed. The
 * transaction's memory context becomes current, so lasting state must be allocated elsewhere.
 */
extern void transaction_begin(Worker *worker);
extern void transaction_commit(Worker *worker);

/*
 * Commits without waiting for the disk or a standby. It is for work that no user was promised, and
 * that the next worker would do again if a crash or a failover lost it.
 */
extern void transaction_commit_async(Worker *worker);

/*
 * Begins a transaction that takes no worker lock, so it holds up no change. It must write nothing
 * that the lock guards.
 */
extern void transaction_begin_reading(Worker *worker);

/*
 * Shows a trouble in ranking.status, and logs it if it is new. The message should give both the
 * cause and the cure.
 */
extern void trouble_report(Worker *worker, Trouble kind, const char *format, ...)
	pg_attribute_printf(3, 4);
extern void trouble_clear(Worker *worker, Trouble kind);

/* Reports the message, or clears the trouble if it is NULL. */
extern void trouble_show(Worker *worker, Trouble kind, const char *message);

/* Exits without an error, and has the launcher start another worker at once. */
extern void worker_restart(Worker *worker) __attribute__((noreturn));

/* Exits and gives up the slot, because the board is paused or gone. */
extern void worker_retire(Worker *worker) __attribute__((noreturn));

/* Remembers the connection settings, so that a reload that changes them restarts the worker. */
extern void worker_note_connections(Worker *worker);
extern void worker_note_cluster(Worker *worker, const char *cluster);

/* Outside any transaction: checks for interrupts, and follows changes to the board and settings. */
extern void worker_heed_signals(Worker *worker);

#endif
