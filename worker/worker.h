/* What the stages of a board's worker share. Each stage keeps its own state in its own file. */
#ifndef RANKING_WORKER_H
#define RANKING_WORKER_H

#include "common/base/clock.h"
#include "common/scoring/board.h"
#include "common/storage/query.h"
#include "common/storage/shared.h"

/*
 * These never change. When the board's revision or a connection setting moves, and after any ERROR,
 * the worker exits and the launcher starts another, which reloads what was committed.
 */
typedef struct Worker
{
	const Board *board;
	BoardSlot *slot;
} Worker;

extern Worker *const MyWorker;

/*
 * A transaction with a query scope and an active snapshot. It holds the board's row, so the
 * settings stand until it ends; if they have already moved, the worker exits. Its memory context is
 * current in between, so lasting state belongs in TopMemoryContext.
 */
extern void transaction_begin(Worker *worker);
extern void transaction_commit(Worker *worker);

/*
 * Commits without waiting for the disk or a standby. It is for work that no user was promised, and
 * that the next worker would do again if a crash or a failover lost it.
 */
extern void transaction_commit_async(Worker *worker);

/* Like transaction_begin, for reading only: it holds no row, so an idle board writes nothing. */
extern void transaction_begin_reading(Worker *worker);

/* Shows in ranking.status, and in the log when it is news. Say the cause and the cure. */
extern void trouble_report(Worker *worker, Trouble kind, const char *format, ...)
	pg_attribute_printf(3, 4);
extern void trouble_clear(Worker *worker, Trouble kind);

/* Exits without error, to be started again at once. */
extern void worker_restart(Worker *worker) __attribute__((noreturn));

/* Exits for good: the board is paused or gone. */
extern void worker_retire(Worker *worker) __attribute__((noreturn));

/* Restarts the worker if it was asked to. Also checks for interrupts and reloads settings. */
extern void worker_heed_signals(Worker *worker);

#endif
