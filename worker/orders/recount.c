/* Turns kept events and refunds into adjustments. */
#include "postgres.h"

#include "worker/orders/recount.h"
#include "worker/orders/refunds.h"

/* An adjustment under one event's signal, in the windows, audience and user of another. */
static Adjustment
adjustment_for(const Recount *recount, const KeptEvent *counted, const KeptEvent *place,
               Direction direction)
{
	return (Adjustment){.signal = board_signal(recount->view.board, counted->signal),
	                    .at = place->at,
	                    .user = place->user,
	                    .combination = place->combination,
	                    .takes_back = direction == TAKE_BACK};
}

static void
adjust(Recount *recount, const Adjustment *adjustment, const KeptEvent *place)
{
	bool has_minutes = place->minutes_since == recount->minutes_since;

	if (adjustment->signal != NULL && adjustment->at < recount->discarded_from)
		counter_adjust(has_minutes ? recount->counter : recount->hourly_counter, adjustment);
}

void
recount_event(Recount *recount, const KeptEvent *event, Direction direction)
{
	Adjustment adjustment = adjustment_for(recount, event, event, direction);
	bool *no_person = NULL;

	if (event->needs_order || adjustment.signal == NULL)
		return;
	if (adjustment.signal->remembers_users && !event->has_people)
		no_person = memset(palloc(event->line_count), true, event->line_count);
	adjustment.lines = event->lines;
	adjustment.line_count = event->line_count;
	adjustment.no_person = no_person;
	adjust(recount, &adjustment, event);
	if (no_person != NULL)
		pfree(no_person);
}

static void
recount_refund(Recount *recount, const Refund *refund, Direction direction)
{
	const KeptEvent *order = refund->order;
	Adjustment adjustment = adjustment_for(recount, refund->reversal, order, direction);

	/* Nothing remembers a guest's other lines, so the guest goes with the last of them. */
	bool no_person = !refund->reversal->has_people || !order->has_people ||
	                 (order->user == NO_USER && !refund->takes_person);

	adjustment.lines = &refund->line;
	adjustment.line_count = 1;
	adjustment.partial = &refund->is_partial;
	adjustment.no_person = &no_person;
	adjust(recount, &adjustment, order);
}

void
recount_refunds(Recount *recount, const List *events, Direction direction)
{
	const KeptEvent **array = palloc(list_length(events) * sizeof(KeptEvent *));

	for (int i = 0; i < list_length(events); i++)
		array[i] = list_nth(events, i);

	Refunds refunds = refunds_of(array, list_length(events));

	for (uint32 i = 0; i < refunds.count; i++)
		if (refunds.array[i].order != NULL)
			recount_refund(recount, &refunds.array[i], direction);
		else
			recount_event(recount, refunds.array[i].reversal, direction);
}
