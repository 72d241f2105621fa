/* Which periods and windows of a list can be read. The checks raise an ERROR that says why not. */
#ifndef RANKING_READABLE_H
#define RANKING_READABLE_H

#include "common/scoring/ranking_id.h"

/* Checks that the period suits the list, and that the board keeps the totals for its span. */
extern void check_period(const RankingList *list, Period period);

/* Whether the board still has all the totals that a window of a readable period is made from. */
extern bool is_retained(RankingId ranking);
extern void check_retained(RankingId ranking);

#endif
