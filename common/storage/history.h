/* The upkeep of a board's history and retention, which is written in SQL. */
#ifndef RANKING_STORAGE_HISTORY_H
#define RANKING_STORAGE_HISTORY_H

/*
 * Writes some of the history that is due and deletes some of what has expired, for a fraction of a
 * second. Returns whether more is due. This needs a query scope.
 */
extern bool history_maintain(int32 board_id);

#endif
