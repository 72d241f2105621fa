/* Loads boards, and caches them in each backend until one changes. */
#ifndef RANKING_BOARDS_H
#define RANKING_BOARDS_H

#include "fmgr.h"
#include "nodes/pg_list.h"

#include "common/scoring/board.h"

/*
 * From the backend's cache; an ERROR with a hint if there is no such board. The result stays valid
 * to the end of the transaction. Needs no query scope.
 */
extern const Board *board_named(const char *name);
extern const Board *board_with_id(int32 id);
extern const Board *board_argument(FunctionCallInfo fcinfo); /* by the name in the first one */

/* Uncached, in the current memory context, inside a query scope; NULL if there is none. */
extern Board *board_load(int32 id);

/* The rest need a query scope too. */

/* Returns whether the stored board still has the revision that was loaded. */
extern bool board_is_unchanged(const Board *board);

/* Returns the ids of the boards that are not paused, as a list of integers. */
extern List *boards_unpaused(void);

/* Just before a commit, takes the steps that a change to the board has put off. */
extern void board_commit_edit(int32 id);

#endif
