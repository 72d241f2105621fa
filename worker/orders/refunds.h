/* Works out what an order's reversals take back. The result depends on nothing but the events. */
#ifndef RANKING_REFUNDS_H
#define RANKING_REFUNDS_H

#include "worker/orders/kept_event.h"

/* What one reversal takes from one line. It counts for the reversal's signal. */
typedef struct Refund
{
	const KeptEvent *reversal;
	const KeptEvent *order; /* NULL if there is none yet, so that the reversal counts by itself */
	Line line;
	bool is_partial; /* some of the line is left */

	/*
	 * Once an event has no units of an item left, one of the refunds that took them has this set.
	 * As for people who are known, it is one of the reversal that has the lowest signal id.
	 */
	bool takes_person;
} Refund;

typedef struct Refunds
{
	Refund *array;
	uint32 count;
	uint32 capacity;
} Refunds;

/*
 * Takes the events of one order. Those that are equal in time and id apply in the order given. The
 * result is in the current context.
 */
extern Refunds refunds_of(const KeptEvent *const *events, int count);

#endif
