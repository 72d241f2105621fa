/*
 * Turns messages into events, by a mapping. Kafka, record() and parse() all come through here.
 *
 * A decoder is created on the main thread. After that any thread may use it, one at a time, and
 * different decoders share nothing that changes. No message raises an ERROR; a lack of memory goes
 * to thread_fail.
 */
#ifndef RANKING_DECODER_H
#define RANKING_DECODER_H

#include "utils/jsonb.h"

#include "common/decode/event.h"
#include "common/decode/message.h"

typedef struct Decoder Decoder;

/*
 * Compiles a mapping (NULL for the default) in the current context, in a transaction; an ERROR if
 * it is malformed. The decoder is freed with that context, and the board must outlast it.
 */
extern Decoder *decoder_create(const Board *board, Jsonb *mapping);

/*
 * For a caller's own messages, on the main thread. It is also an ERROR if the mapping names a
 * signal or attribute that the board lacks. Reasons quote the value at fault, which the worker's
 * must not: all readers see those.
 */
extern Decoder *decoder_create_checked(const Board *board, Jsonb *mapping);

/* Whether the mapping has "row", so that its events are versions of rows. */
extern bool decoder_reads_rows(const Decoder *decoder);

/* Whether `row` names a whole message, which `events` splits into the parts of one version. */
extern bool decoder_shares_rows(const Decoder *decoder);

/* Whether any path begins with the message's member of this name, which is in UTF-8. */
extern bool decoder_reads_member(const Decoder *decoder, Text name);

/*
 * Returns a path that the user wrote and that can find nothing in a message with only these
 * members, or NULL if there is none.
 */
extern const char *decoder_stray_path(const Decoder *decoder, const Text *members, int count);

/* Whether a record's key matters to it. */
extern bool decoder_reads_key(const Decoder *decoder);

/* The names of the members that are its last resort for a price or an amount, as strings. */
extern List *decoder_money_names(const Decoder *decoder);

/*
 * Reports how often each path that the user wrote has been absent since the last such call. No
 * thread may be decoding with it meanwhile.
 */
typedef void (*AbsenceCallback)(void *context, const char *path, int64 count);
extern void decoder_take_absences(Decoder *decoder, AbsenceCallback callback, void *context);

/*
 * Calls back once for each message, in order, with at least one event: an unreadable message is one
 * rejected event. The callback may change the events, which last only until it returns. It must not
 * decode with the same decoder.
 */
typedef void (*EventsCallback)(void *context, int index, Event *events, int count);
extern void decoder_decode_all(Decoder *decoder, const Message *messages, int count,
                               EventsCallback callback, void *context);

/* Decodes one message and returns the number of events. They last until the decoder's next call. */
extern int decoder_decode(Decoder *decoder, const Message *message, Event **events);

/* The one event of a message that has a fault in place of a payload. */
static inline Event
event_of_fault(const Message *message)
{
	return (Event){.outcome = message->is_ignored ? OUTCOME_IGNORED : OUTCOME_REJECTED,
	               .whole_message = true,
	               .reason = message->fault};
}

/* The times between which events count. */
typedef struct AgeLimits
{
	TimestampTz oldest;
	TimestampTz now;
} AgeLimits;

/*
 * Gives a counted event that has no time the record's, and rejects one that is too old or too far
 * ahead. record_time is DT_NOBEGIN if the record has none. The event must be from this decoder.
 */
extern void event_settle_time(Decoder *decoder, Event *event, TimestampTz record_time,
                              const AgeLimits *limits);

#endif
