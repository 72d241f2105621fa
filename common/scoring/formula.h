/* Which stored windows make up a window's scores, and by what factors. */
#ifndef RANKING_FORMULA_H
#define RANKING_FORMULA_H

#include "common/scoring/ranking_id.h"

#define CARRY_DEPTH 6
#define MAX_TERMS 400

typedef struct Term
{
	Window stored;     /* an hour or a day */
	int64 factor;      /* in millionths; never 0 */
	bool carried;      /* an item with only carried terms is ranked only if it scores */
	bool leaders_only; /* only its first carry_top items count */
} Term;

typedef struct Formula
{
	int count;
	Term terms[MAX_TERMS];
} Formula;

extern void formula_for(RankingId ranking, Formula *formula);

/* Returns the start of the oldest stored window that has a part in this window's scores. */
extern TimestampTz formula_reaches_from(RankingId ranking);

/*
 * Returns the start of the oldest stored hour or day that can be needed to read windows from the
 * horizon on, in any period and with any carry. A chart also reads the window before its own.
 */
extern TimestampTz formula_needed_from(const Zone *zone, Period unit, TimestampTz horizon);

#endif
