/* The one transaction that makes a batch count: totals, ids, rejected events and offsets. */
#ifndef RANKING_COMMIT_H
#define RANKING_COMMIT_H

#include "common/storage/shared.h"

/* Once, in a transaction. */
extern void commit_load(void);

extern void commit_batch(void);

/* The number of the last commit that changed any ranking. */
extern int64 commit_sequence(void);

/* Whether a replay is under way, so that the totals are not yet fit to be shown. */
extern bool commit_is_replaying(void);

/* Whether rows are waiting in the inbox or the item log, as far as is known. */
extern bool commit_has_rows(void);

/*
 * Looks for such rows, in a transaction of its own. commit_took_rows then tells whether all that
 * were there have been committed.
 */
extern void commit_mark_rows(void);
extern bool commit_took_rows(void);

/* For the watchdog: the work in the inbox and in the log of changes to items. */
extern void commit_work(Work *recorded, Work *items);

#endif
