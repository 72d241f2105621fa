/* Which stored windows make up a window's scores, and by what factors. */
#ifndef RANKING_FORMULA_H
#define RANKING_FORMULA_H

#include "common/scoring/board.h"

#define CARRY_DEPTH 6
#define MAX_TERMS 32

typedef struct Term
{
	Window stored;     /* an hour or a day */
	int64 factor;      /* in millionths; never 0 */
	bool carried;      /* if not, a line there is enough to rank an item */
	bool leaders_only; /* only its first carry_top items count */
} Term;

typedef struct Formula
{
	int count;
	Term terms[MAX_TERMS];
} Formula;

extern void formula_for(const Board *board, Window window, Formula *formula);

#endif
