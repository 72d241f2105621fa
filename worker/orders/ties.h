/* Ties reversals to their orders, and works their refunds out again when either side changes. */
#ifndef RANKING_TIES_H
#define RANKING_TIES_H

#include "worker/orders/recount.h"

/*
 * Takes a list of ByteBuffer, which hold the packed entries of orders and reversals that have come
 * or gone. One that has gone is marked as a removal, but has its whole body. The orders have been
 * counted or taken back already, and the reversals have not. It leaves in the buffers the orders
 * that have no reversal, which are to be stored as they are.
 */
extern void ties_apply(Recount *recount, const List *changes);

#endif
