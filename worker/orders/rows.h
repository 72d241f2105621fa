/* Applies a commit's changes to the stored rows, and counts each row's latest version alone. */
#ifndef RANKING_ROWS_H
#define RANKING_ROWS_H

#include "worker/orders/recount.h"
#include "worker/orders/row.h"

/*
 * Takes a list of RowChange, in the order of reading. Returns what has changed among orders and
 * reversals, for ties_apply, in the current context.
 */
extern Text rows_apply(Recount *recount, List *changes);

#endif
