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

extern int64 held_counts_bytes(const Board *board, Window day);

/* Returns a list of at most so many HeldCounts of a day, the earliest first. */
extern List *held_counts_list(const Board *board, Window day, int most);

/* Both return the counts in the current context. The second deletes them. */
extern WindowCounts *held_counts_read(const Board *board, const HeldCounts *held);
extern WindowCounts *held_counts_take(const Board *board, const HeldCounts *held);

#endif
