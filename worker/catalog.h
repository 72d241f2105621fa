/*
 * What ranking.items says about the sets that each item belongs in.
 *
 * Sets are numbered: 0 is the whole board, and segments count from 1. Items with the same segments
 * share a profile, so an item costs four bytes here.
 */
#ifndef RANKING_CATALOG_H
#define RANKING_CATALOG_H

#include "common/base/text.h"

#define WHOLE_BOARD 0

typedef struct SetList
{
	uint32 *sets; /* ascending */
	int count;    /* 0 for a hidden item */
} SetList;

extern void catalog_init(void);

/* In a transaction: loads some more items. Returns whether all are loaded. */
extern bool catalog_load_some(void);

/*
 * In the committing transaction: takes some of the logged changes. Returns the id of the oldest one
 * left, or PG_INT64_MAX.
 */
extern int64 catalog_drain(bool *changed);

/* In a transaction: the id of the newest logged change, or 0. */
extern int64 catalog_newest_change(void);

extern uint32 catalog_profile(uint32 item);
extern SetList catalog_sets(uint32 profile);

/* One more than the highest set number. A segment that has lost all its items keeps its number. */
extern uint32 catalog_set_count(void);
extern bool catalog_set_has_items(uint32 set);
extern Text catalog_segment(uint32 set); /* absent for the whole board */

#endif
