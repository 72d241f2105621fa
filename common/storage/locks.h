/* Locks that last to the end of the transaction. docs/architecture.md gives their order. */
#ifndef RANKING_LOCKS_H
#define RANKING_LOCKS_H

#include "storage/lockdefs.h"

/* Keeps the extension from being dropped. Returns whether it is installed. */
extern bool lock_extension(void);

/*
 * Takes a board's worker lock. The worker holds it in each transaction that writes, and a change to
 * the board holds it while it commits.
 */
extern void lock_worker(int32 board_id);

/* Locks a table and its indexes, or returns false if that would mean waiting. */
extern bool table_try_lock(Oid table, LOCKMODE mode);

#endif
