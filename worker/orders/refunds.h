/* Works out what an order's reversals take back. The result depends on nothing but the events. */
#ifndef RANKING_REFUNDS_H
#define RANKING_REFUNDS_H

#include "nodes/pg_list.h"

#include "worker/orders/kept_event.h"

/* What one reversal takes from one line. It counts for the reversal's signal. */
typedef struct Refund
{
	const KeptEvent *reversal;
	const KeptEvent *order; /* NULL if there is none yet, so that the reversal counts by itself */
	Line line;
	bool is_partial;   /* some of the line is left */
	bool empties_item; /* the order's event has no units of the item left, in any of its lines */
} Refund;

/*
 * Takes a list of the KeptEvent of one order. Events that are equal in time and id apply in the
 * order of the list. Returns a list of Refund, in the current context.
 */
extern List *refunds_of(const List *events);

#endif
