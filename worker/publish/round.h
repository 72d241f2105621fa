/* Freezes a sheet's changes as the list of writes that one round must send. */
#ifndef RANKING_ROUND_H
#define RANKING_ROUND_H

#include "utils/float.h"

#include "worker/scoreboard.h"

typedef struct Write
{
	double score;  /* minus infinity to remove the item */
	uint64 prefix; /* the item's first bytes, as a number */
	uint32 item;
	uint32 set;
} Write;

#define MAX_SPLITS 32

typedef struct Round
{
	Write *writes;
	uint32 count;
	uint32 capacity;

	/* The first so many are in order. No write after a split comes before one in front of it. */
	uint32 sorted;
	uint32 splits[MAX_SPLITS]; /* descending */
	int split_count;
} Round;

/* A set that is flagged in refill gets all its members; the others, what changed since last time.
 */
extern Round round_freeze(Sheet *sheet, const bool *refill, MemoryContext context);

/*
 * Puts at least the first count writes in order: by set, and within it by place, which is how Redis
 * inserts fastest. The rest of a large round is sorted while Redis works.
 */
extern void round_sort(Round *round, uint32 count);

static inline bool
write_removes(const Write *write)
{
	return isinf(write->score);
}

#endif
