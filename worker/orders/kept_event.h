/*
 * An event as it is remembered, so that it can be taken back or refunded later. It holds all that
 * decided how it counted, since the board's settings may have changed by then.
 */
#ifndef RANKING_KEPT_EVENT_H
#define RANKING_KEPT_EVENT_H

#include "common/decode/event.h"
#include "common/storage/order_entry.h"

typedef struct KeptEvent
{
	int signal;
	int reverses; /* the signal whose events it takes back, or 0 */
	LineValue rule;
	int line_count;
	Line *lines;
	int64 scale;

	TimestampTz at;
	TimestampTz minutes_since; /* tells which five-minute totals it counted in; 0 for none */
	uint64 user;               /* from user_hash */
	Text combination;
	OrderKey order; /* is packed only for a row; otherwise it is the key of the entry */
	Text id;        /* settles which of an order's events comes first, if they have one time */

	bool has_time;   /* false in a row that takes the time of its earliest version */
	bool has_people; /* its signal remembered users */
	bool has_order;
	bool from_row;
	bool from_table;
	bool whole_order;
	bool needs_order; /* it lacks the lines or prices to count by itself */
} KeptEvent;

/* Any thread may pack. */
extern void kept_event_append(ByteBuffer *buffer, const KeptEvent *event);

/* Allocates the lines in the current context. Their items point into what is read. */
extern bool kept_event_next(Unpacker *from, KeptEvent *event);

/* Stands for an order that is known and has nothing left, so that its reversals take nothing. */
static inline KeptEvent
empty_order(int signal, OrderKey order)
{
	return (KeptEvent){
		.signal = signal, .has_time = true, .at = DT_NOBEGIN, .has_order = true, .order = order};
}

static inline OrderEntryKind
kept_event_kind(const KeptEvent *event)
{
	return event->reverses != 0 ? ENTRY_REVERSAL : ENTRY_ORDER;
}

#endif
