/* Applies a commit's changes to the stored rows, and counts each row's latest version alone. */
#ifndef RANKING_ROWS_H
#define RANKING_ROWS_H

#include "worker/orders/recount.h"
#include "worker/orders/row.h"

/*
 * Takes a list of RowChange, in the order of reading. Adds what has changed among orders and
 * reversals to a buffer for ties_apply.
 */
extern void rows_apply(Recount *recount, List *changes, ByteBuffer *ties);

#endif
