/* Counts that wait on disk until their windows' users are in memory. This needs the worker lock. */
#ifndef RANKING_HELD_COUNTS_H
#define RANKING_HELD_COUNTS_H

#include "common/storage/batch.h"

typedef struct HeldCounts
{
	Period unit;
	TimestampTz start;
	int64 id;
} HeldCounts;

extern void held_counts_save(const Board *board, const WindowCounts *counts);

/* Returns the start of the latest counts that begin before a time, or DT_NOBEGIN for none. */
extern TimestampTz held_counts_latest(const Board *board, TimestampTz before);

/* Returns a list of some HeldCounts of a day, the earliest first. */
extern List *held_counts_list(const Board *board, Window day);

/* Deletes the counts, and returns them in the current context. */
extern WindowCounts *held_counts_take(const Board *board, const HeldCounts *held);

#endif
