/* An event, as the decoder gives it. */
#ifndef RANKING_EVENT_H
#define RANKING_EVENT_H

#include "common/base/text.h"
#include "common/scoring/board.h"

typedef enum Outcome
{
	OUTCOME_COUNTED,
	OUTCOME_IGNORED,
	OUTCOME_REJECTED
} Outcome;

typedef struct Line
{
	Text item;    /* valid UTF-8 that the database's encoding can hold */
	int128 value; /* in millionths, by the signal's rule */
	int64 units;  /* the quantity and the amount, in millionths; never negative in a reversal */
	int64 amount;
	bool has_amount;
	bool has_quantity; /* if not, it is one unit */
	Text price;        /* these two as they were written */
	Text quantity;
} Line;

/* Which of its message's events one is, from 0. */
typedef struct EventPlace
{
	uint16 position;
	uint16 count;
} EventPlace;

typedef struct Event
{
	Outcome outcome;
	bool whole_message; /* the message gave no events, and this stands for all that it has */
	bool tombstone;     /* its row, if the mapping has rows, is the record's key */
	bool has_time;
	bool has_version;
	const char *reason; /* why it was rejected or ignored, in the database's encoding */
	Text type;          /* as the producer wrote it */
	Text id;            /* absent in a version of a row */
	Text user;
	Text order;             /* read only for a signal that reverses another, or is reversed */
	const Text *attributes; /* one for each of the board's, or NULL if it has none */
	const Signal *signal;
	TimestampTz at;
	EventPlace place; /* for the caller to set */

	/* An event that is ignored has these too, since it ends what its row counted. */
	Text row;
	int128 version; /* a number in millionths, or a time in microseconds since 1970 */

	Line *lines;
	int line_count;
	uint16 skipped_lines;
	uint16 emptied_signal; /* in an ignored version that has an order, the signal of that order */

	/* Only a reversal that names its order may have these set, or be counted with no lines. */
	bool whole_order; /* it has neither items nor an item */
	bool needs_order; /* it has no lines, or lacks a price that its signal needs */
} Event;

/* Returns the reason, for the caller to return in turn. */
static inline const char *
event_ignore(Event *event, const char *reason)
{
	event->outcome = OUTCOME_IGNORED;
	return reason;
}

#endif
