/*
 * The stage that remembers orders, reversals and rows. Just before each commit, it adds to the
 * batch what they change in the totals, and the entries that record them.
 */
#ifndef RANKING_ORDERS_H
#define RANKING_ORDERS_H

#include "worker/count/counter.h"

typedef struct Orders Orders;

/* Needs a transaction, in which the journal has been applied. */
extern Orders *orders_create(Worker *worker, IdSet *ids);

/* In the committing transaction, after every counter has been taken. */
extern void orders_apply(Orders *orders, Counts *counts);

/* After the commit. */
extern void orders_note_commit(Orders *orders, const Batch *batch, bool is_journaled);

/*
 * Whether a replay has yet to forget what is in its range. Each orders_apply takes a step of that,
 * and nothing may be counted until it is done.
 */
extern bool orders_are_rewinding(const Orders *orders);

/*
 * Finds some of a table's rows whose reading is none of these, for this transaction's orders_apply
 * to take back and forget. The cursor starts at 0. Returns false once there are no more.
 */
extern bool orders_sweep_source(Orders *orders, int32 source_id, const uint32 *live, int live_count,
                                int64 *cursor);

/* Outside any transaction: frees some of the disk that removed and expired entries take. */
extern bool orders_purge_step(Orders *orders);

#endif
