/*
 * Commits batches.
 *
 * Storing a batch changes a row for every window, partition and counter that it touches, which is
 * too much for live traffic. So a live batch is appended to ranking._journal as one row, and every
 * two seconds the journal is applied to the other tables. Nothing else reads the journal.
 *
 * The caller holds the board's worker lock.
 */
#ifndef RANKING_JOURNAL_H
#define RANKING_JOURNAL_H

#include "common/storage/batch.h"

extern void journal_append(const Board *board, const Batch *batch);

/*
 * Empties the journal into the other tables, together with one more batch unless that is NULL.
 * Returns how many bytes of totals it stored, as a measure of the need for compaction.
 */
extern int64 journal_apply(const Board *board, const Batch *last);

#endif
