/* The names that users have given to items in ranking.items. */
#ifndef RANKING_ITEM_NAMES_H
#define RANKING_ITEM_NAMES_H

#include "common/base/text.h"
#include "common/scoring/list.h"

/*
 * Returns a text value or a null for each item, lasting to the end of the caller's query scope. It
 * never waits: while another transaction keeps readers out of ranking.items, all the names are
 * null.
 */
extern NullableDatum *item_names_load(const RankingList *list, const Text *items, int64 count);

#endif
