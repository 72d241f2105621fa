/* Which stored windows make up a window's scores, and by what factors. */
#ifndef RANKING_FORMULA_H
#define RANKING_FORMULA_H

#include "common/scoring/ranking_id.h"

#define CARRY_DEPTH 6

typedef enum TermKind
{
	TERM_OWN,     /* a step of the window itself */
	TERM_CARRIED, /* an item with only such terms is ranked only if it scores */
	TERM_EXPECTED /* a step of an earlier window, which a rising list compares with */
} TermKind;

typedef struct Term
{
	Window stored; /* five minutes, an hour or a day */
	int64 factor;  /* in millionths; never 0 */
	TermKind kind;
	bool leaders_only; /* only its first carry_top items count */
} Term;

/* The last term is the oldest. When the clocks go forward, a stored window can have two terms. */
typedef struct Formula
{
	Term *terms;
	uint32 count;
	uint32 capacity;
} Formula;

/* The terms are allocated in the current memory context. */
extern Formula formula_for(RankingId ranking);
extern bool formulas_equal(const Formula *a, const Formula *b);

/* Returns the start of the oldest stored window that has a part in this window's scores. */
extern TimestampTz formula_reaches_from(RankingId ranking);

/*
 * Returns the start of the oldest stored hour or day that can be needed to read windows from the
 * horizon on, in any of the usual periods and with any carry. A chart also reads the window before
 * its own.
 */
extern TimestampTz formula_needed_from(const Zone *zone, Period unit, TimestampTz horizon);

#endif
