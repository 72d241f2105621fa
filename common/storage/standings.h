/* A window's ranking, computed from the totals in PostgreSQL. */
#ifndef RANKING_STANDINGS_H
#define RANKING_STANDINGS_H

#include "common/scoring/board.h"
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
 * Every ranked item, hidden ones too, in no order. Needs a query scope, reads under the active
 * snapshot and leaves much behind in the current memory context.
 */
extern Standings standings_compute(const Board *board, Window window);

/* Keeps the first limit places, in order: by score, then by item, both descending. */
extern void standings_sort(Standings *standings, int64 limit);

/* A chunk with the totals of the first carry_top items of a stored window, by their own score. */
extern Text leaders_chunk(const Board *board, int64 window_id);

#endif
