/* One commit's work on orders and rows, and the changes that it makes to the totals. */
#ifndef RANKING_RECOUNT_H
#define RANKING_RECOUNT_H

#include "common/storage/order_tree.h"
#include "worker/count/counter.h"
#include "worker/orders/kept_event.h"

typedef struct Recount
{
	OrderView view;
	TimestampTz now;
	TimestampTz minutes_since; /* see Worker */
	Counter *counter;
	Counter *hourly_counter; /* for events that were counted before the five-minute totals began */
	TimestampTz discarded_from; /* a replay has deleted the totals from then on; else DT_NOEND */
	ByteBuffer entries;         /* those that the commit adds */
} Recount;

typedef enum Direction
{
	COUNT,
	TAKE_BACK
} Direction;

/* Counts an event by itself: in its own windows, with its own lines. */
extern void recount_event(Recount *recount, const KeptEvent *event, Direction direction);

/* Counts the reversals in a list of the KeptEvent of one order. */
extern void recount_refunds(Recount *recount, const List *events, Direction direction);

#endif
