/* Counts the commonest types among ignored events, in bounded space. Any one thread may use it. */
#ifndef RANKING_IGNORED_H
#define RANKING_IGNORED_H

#include "common/storage/sources.h"

#define IGNORED_SLOTS 100

/* Allocate one with heap_alloc. */
typedef struct IgnoredTypes
{
	int count;
	uint32 hashes[IGNORED_SLOTS];
	bool changed[IGNORED_SLOTS];
	IgnoredType slots[IGNORED_SLOTS];
} IgnoredTypes;

/* Adds to the events and the weight of a type and reason. */
extern void ignored_add(IgnoredTypes *types, const IgnoredType *more);

extern void ignored_free(IgnoredTypes *types); /* which may be NULL */

#endif
