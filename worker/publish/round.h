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

/* By set, and within it in the order of places, which is how Redis inserts fastest. */
typedef struct Round
{
	Write *writes;
	uint32 count;
	uint32 capacity;
} Round;

/* A set that is flagged in refill gets all its members; the others, what changed since last time.
 */
extern Round round_freeze(Sheet *sheet, const bool *refill, MemoryContext context);

static inline bool
write_removes(const Write *write)
{
	return isinf(write->score);
}

#endif
