/* The upkeep of a board's history and retention, which is written in SQL. */
#ifndef RANKING_STORAGE_HISTORY_H
#define RANKING_STORAGE_HISTORY_H

/* The functions here need a query scope. */

/* Tells quickly whether history_write_some may have anything to do. */
extern bool history_is_due(int32 board_id);

/* Tells whether the locks for writing history can be had. */
extern bool history_is_unlocked(int32 board_id);

/* Writes at least one of the windows that are due. Returns whether more is due. */
extern bool history_write_some(int32 board_id);

/* Deletes some of what has expired, for a fraction of a second. Returns whether more is due. */
extern bool history_expire_some(int32 board_id);

#endif
