/* Loads a board's attributes. */
#ifndef RANKING_ATTRIBUTES_H
#define RANKING_ATTRIBUTES_H

#include "common/scoring/board.h"

/* Fills in the attributes and the overflow days, in the current context. It needs a query scope. */
extern void attributes_load(Board *board);

#endif
