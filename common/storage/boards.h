/* Loads boards, and caches them in each backend until one changes. */
#ifndef RANKING_BOARDS_H
#define RANKING_BOARDS_H

#include "fmgr.h"

#include "common/scoring/list.h"

/*
 * These return boards from the backend's cache, and raise an ERROR if there is no such board. The
 * result stays valid to the end of the transaction. They need no query scope.
 */
extern const Board *board_with_id(int32 id);
extern const Board *board_argument(FunctionCallInfo fcinfo); /* named by the first argument */
extern List *boards_all(void);                               /* in order of name */

/*
 * These take the name of a list, or that of a board for its own ranking. If an audience follows the
 * name, the result is a copy in the current context.
 */
extern const RankingList *list_named(const char *full_name);
extern const RankingList *list_argument(FunctionCallInfo fcinfo);

/* Names this database of this cluster. A restored or cloned database has another identity. */
extern char *database_identity(void);

/*
 * Reads a board into the current memory context, or returns NULL if there is none. This bypasses
 * the cache, and needs a query scope.
 */
extern Board *board_load(int32 id);

/* The rest need a query scope too. */

/* Returns the stored board's revision, or 0 if it is gone or no longer counts as this one does. */
extern int64 board_revision_if_counting_same(const Board *board);

/* Returns since when the stored board has kept five-minute totals, or 0 if it does not. */
extern TimestampTz board_minutes_since(const Board *board);

/* Returns the ids of the boards that are not paused, as a list of integers. */
extern List *boards_unpaused(void);

/* Just before a commit, takes the steps that changes to these boards have put off. */
extern void boards_commit_edits(const List *ids);

#endif
