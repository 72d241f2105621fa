/* Freezes a window's changed scores as the list of writes that one update must send. */
#ifndef RANKING_WRITE_LIST_H
#define RANKING_WRITE_LIST_H

#include "utils/float.h"

#include "worker/publish/window_scores.h"

typedef struct Write
{
	double score;  /* minus infinity to remove the item */
	uint64 prefix; /* the item's first bytes, as a number */
	uint32 item;
	uint32 set;
} Write;

#define MAX_SPLITS 32

typedef struct WriteList
{
	Write *writes;
	uint32 count;
	uint32 capacity;

	/*
	 * The leading writes are already in order. The rest are cut at splits, and no write after a
	 * split sorts before one in front of it.
	 */
	uint32 sorted;
	uint32 splits[MAX_SPLITS]; /* descending */
	int split_count;
} WriteList;

/* What an update sends to a set. An array of these has a byte for each set number. */
typedef enum SetNeed
{
	NEED_NOTHING, /* the set is not published */
	NEED_CHANGES,
	NEED_ALL_MEMBERS
} SetNeed;

/* Marks every set that a changed item is in, or has left, as needing all its members. */
extern void write_list_widen_needs(const WindowScores *scores, uint8 *needs);

/* Afterwards the window has no tracked changes, and its marks say what Redis is going to hold. */
extern WriteList write_list_freeze(WindowScores *scores, const uint8 *needs, MemoryContext context);

/*
 * Puts at least the first count writes in order: by set, and within it by place, which is how Redis
 * inserts fastest. The rest of a long list is sorted while Redis works.
 */
extern void write_list_sort(WriteList *list, uint32 count);

static inline bool
write_removes(const Write *write)
{
	return isinf(write->score);
}

#endif
