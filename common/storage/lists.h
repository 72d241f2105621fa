/* Loads the settings of lists, into the current memory context. These need a query scope. */
#ifndef RANKING_LISTS_H
#define RANKING_LISTS_H

#include "common/scoring/list.h"

/* Returns a board's lists, its own first. Its signals must be loaded. */
extern List *lists_load(const Board *board);

/* Reads a row of ranking._list, as jsonb, that has been checked and filled in but is not stored. */
extern RankingList *list_from_row(const Board *board, Datum row);

#endif
