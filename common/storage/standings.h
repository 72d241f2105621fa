/*
 * Rankings, computed from the totals in PostgreSQL. All of this needs a query scope, reads under
 * the active snapshot, and leaves its working memory in the current context.
 */
#ifndef RANKING_STANDINGS_H
#define RANKING_STANDINGS_H

#include "common/scoring/column.h"
#include "common/scoring/ranking_id.h"

typedef struct Standing
{
	double score;
	Text item;
} Standing;

typedef struct Standings
{
	int64 count;
	Standing *rows;
} Standings;

/* Returns every ranked item, hidden ones too, in no order. */
extern Standings standings_compute(RankingId ranking);

/* Keeps the first limit places, in order: by score, then by item, both descending. */
extern void standings_sort(Standings *standings, int64 limit);

/* The sums of several windows of one list. */
typedef struct Columns
{
	const ItemTable *names; /* numbers the cells of them all */
	Column *columns;
} Columns;

/* Reads each stored window only once. The grouping is the list's, from grouping_load. */
extern Columns columns_compute(const RankingId *rankings, int count, const Grouping *grouping);

#endif
