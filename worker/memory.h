/* Holds a board's worker to its memory limit. */
#ifndef RANKING_MEMORY_H
#define RANKING_MEMORY_H

#include "worker/worker.h"

/* Starts zeroed. All sizes are in bytes. */
typedef struct MemoryBudget
{
	int64 allowed;  /* the most that the worker may use now */
	bool exhausted; /* it uses more, and must neither load nor consume */

	int64 used_with_room; /* what it used when it was last within its limit */
} MemoryBudget;

/* What the worker uses now. */
extern int64 memory_used(void);

/* The most that one buffer should take, so that a few of them leave the board room to count. */
extern Size memory_for_buffer(const Worker *worker);

/* Whether memory_check would now find the budget exhausted. */
extern bool memory_is_short(const Worker *worker);

/*
 * Measures the worker's memory and updates the budget and the board's status. Call it about ten
 * times a second, outside any transaction, since it may restart the worker to free memory.
 */
extern void memory_check(Worker *worker, MemoryBudget *budget);

#endif
