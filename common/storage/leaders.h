/*
 * A stored window's leaders are its first carry_top items, or groups, by their own sum in it. The
 * grouping is NULL unless the list ranks groups. These need a query scope.
 */
#ifndef RANKING_LEADERS_H
#define RANKING_LEADERS_H

#include "common/scoring/grouping.h"
#include "common/scoring/ranking_id.h"

/* Returns a chunk of the leaders' totals. If they are groups, its entries have the groups' names.
 */
extern Text leaders_chunk(RankingId ranking, const Grouping *grouping, int64 window_id);

extern bool leaders_include(RankingId ranking, const Grouping *grouping, int64 window_id,
                            Text name);

#endif
