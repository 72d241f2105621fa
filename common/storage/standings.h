/* A window's ranking, computed from the totals in PostgreSQL. */
#ifndef RANKING_STANDINGS_H
#define RANKING_STANDINGS_H

#include "common/scoring/ranking_id.h"
#include "common/base/text.h"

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

/*
 * Returns every ranked item, hidden ones too, in no order. This needs a query scope, and reads
 * under the active snapshot. It leaves its working memory in the current context.
 */
extern Standings standings_compute(RankingId ranking);

/* Keeps the first limit places, in order: by score, then by item, both descending. */
extern void standings_sort(Standings *standings, int64 limit);

/*
 * A stored window's leaders are its first carry_top items by their own score, without carry. The
 * chunk holds their totals.
 */
extern Text leaders_chunk(const Board *board, int64 window_id);
extern bool leaders_include(const Board *board, int64 window_id, Text item);

#endif
