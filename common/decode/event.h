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
	Text price; /* these two as they were written */
	Text quantity;
} Line;

typedef struct Event
{
	Outcome outcome;
	bool whole_message; /* the message gave no events, and this stands for all that it has */
	const char *reason; /* why it was rejected or ignored, in the database's encoding */
	Text type;          /* as the producer wrote it */
	Text id;
	Text user;
	const Text *attributes; /* one for each of the board's, or NULL if it has none */
	const Signal *signal;
	bool has_time;
	TimestampTz at;
	int line_count;
	Line *lines;
} Event;

#endif
