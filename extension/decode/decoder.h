/* Turns a message into events, by a mapping. Kafka, record() and parse() all come through here. */
#ifndef RANKING_DECODER_H
#define RANKING_DECODER_H

#include "utils/jsonb.h"

#include "extension/board.h"
#include "extension/text.h"

#define MAX_MESSAGE_BYTES (8 * 1024 * 1024)
#define MAX_MESSAGE_LINES 10000

typedef struct Header
{
	Text name;
	Text value;
} Header;

typedef struct Message
{
	Text payload; /* absent in a tombstone */
	Text key;

	/* Unpacking Kafka's headers is slow, so it waits until they are wanted. May be NULL. */
	int (*get_headers)(void *context, const Header **headers);
	void *context;
} Message;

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
} Line;

typedef struct Event
{
	Outcome outcome;
	const char *reason; /* why it was rejected or ignored */
	Text type;          /* as the producer wrote it */
	Text id;
	const Signal *signal;
	bool has_time;
	TimestampTz at;
	int line_count;
	Line *lines;
} Event;

typedef struct Decoder Decoder;

/* Compiles a mapping (NULL for the default) in the current context; an ERROR if it is malformed. */
extern Decoder *decoder_create(const Board *board, Jsonb *mapping);

/*
 * Returns the number of events, at least one: an unreadable message is one rejected event. No
 * message raises an ERROR. The events are the caller's to change, until the next call.
 */
extern int decoder_decode(Decoder *decoder, const Message *message, Event **events);

/* The times between which events count. */
typedef struct AgeLimits
{
	TimestampTz oldest;
	TimestampTz now;
} AgeLimits;

/*
 * Gives a counted event that has no time the record's, and rejects one that is too old or too far
 * ahead. record_time is DT_NOBEGIN if the record has none.
 */
extern void event_settle_time(Event *event, TimestampTz record_time, const AgeLimits *limits);

#endif
