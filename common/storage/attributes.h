/* Loads a board's attributes, and the names that an audience can follow. */
#ifndef RANKING_ATTRIBUTES_H
#define RANKING_ATTRIBUTES_H

#include "nodes/pg_list.h"

#include "common/scoring/board.h"

/* Fills in the attributes and the overflow days, in the current context. It needs a query scope. */
extern void attributes_load(Board *board);

/* Whether any board has one, as of the latest commit. It needs no query scope. */
extern bool attributes_exist(void);

typedef struct BoardName
{
	int32 id;
	const char *name;
} BoardName;

/* Returns a list of every board's BoardName, under the active snapshot. It needs no query scope. */
extern List *board_names_load(void);

#endif
