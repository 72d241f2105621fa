/* Turns a message into events, by a mapping. Kafka, record() and parse() all come through here. */
#ifndef RANKING_DECODER_H
#define RANKING_DECODER_H

#include "utils/jsonb.h"

#include "common/scoring/board.h"
#include "common/base/text.h"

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
	struct JsonNode *document; /* the payload, if document_prepare has parsed it */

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
	Text price;   /* these two as they were written */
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
	const Signal *signal;
	bool has_time;
	TimestampTz at;
	int line_count;
	Line *lines;
} Event;

typedef struct Decoder Decoder;

/*
 * Compiles a mapping (NULL for the default) in the current context, in a transaction; an ERROR if
 * it is malformed. The board must outlast the decoder.
 */
extern Decoder *decoder_create(const Board *board, Jsonb *mapping);

/*
 * For a caller's own messages. It is also an ERROR if the mapping names a signal that the board
 * lacks, and reasons quote the value at fault, which the worker's must not: all readers see those.
 */
extern Decoder *decoder_create_checked(const Board *board, Jsonb *mapping);

/* Reports how often each path that the user wrote has been absent since the last such call. */
typedef void (*AbsenceCallback)(void *context, const char *path, int64 count);
extern void decoder_take_absences(Decoder *decoder, AbsenceCallback callback, void *context);

/*
 * Returns the number of events, at least one: an unreadable message is one rejected event. No
 * message raises an ERROR. The events are the caller's to change, until any decoder's next call.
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
