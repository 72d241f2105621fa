/*
 * Checks the ids of events, and adds those that are new to their buckets.
 *
 * Checking an id and finding an item each miss the processor's caches. So events are first staged,
 * and the memory for some hundreds of them is asked for together, which overlaps the misses. Asking
 * as each event is decoded would be slower, since a prefetch that misses the TLB stalls the
 * decoding.
 */
#ifndef RANKING_STAGING_H
#define RANKING_STAGING_H

#include "nodes/bitmapset.h"

#include "common/decode/event.h"
#include "common/scoring/user.h"
#include "worker/count/id_set.h"
#include "worker/count/tally.h"
#include "worker/orders/order_buffer.h"

/* Lines that are counted or taken back with no check of an id, as when an order changes. */
typedef struct Adjustment
{
	const Signal *signal;
	TimestampTz at;
	const Line *lines;
	int line_count;

	/*
	 * For each line, whether it only adds to the sum, quantity and amount, and so is neither a line
	 * nor a person. NULL if none is like that.
	 */
	const bool *partial;
	const bool *no_person; /* likewise, for lines that count in everything but people */
	uint64 user;           /* from user_hash */
	Text combination;      /* of attributes */
	bool takes_back;       /* it undoes the counting of these same lines */
	bool recorded;         /* Kafka can't restore it */
} Adjustment;

/* An event that did not count, because its id had come before with other measures. */
typedef struct ChangedEvent
{
	uint32 message;
	EventPlace place;
} ChangedEvent;

typedef struct Staging
{
	const Board *board;
	IdSet *ids;
	uint32 message; /* the number of the message that is being staged */

	struct StagedEvent *events;
	uint32 event_count;
	uint32 event_capacity;
	struct StagedLine *lines;
	uint32 line_count;
	uint32 line_capacity;
	Total *totals; /* of the lines that are not plain */
	uint32 total_count;
	uint32 total_capacity;
	IdCheck *checks; /* of the events that have an id */
	uint32 check_count;
	uint32 check_capacity;
	ByteBuffer items;
	ItemTable guest_items; /* of the event at hand, if it has several lines and no user */
	OrderBuffer orders;

	/* Each flush adds to these in order, and the caller empties them. */
	ChangedEvent *changed;
	uint32 changed_count;
	uint32 changed_capacity;

	/* Since the last staging_take. */
	int64 counted;
	int64 duplicates;
	bool *used_signals; /* in the order of the board's */
} Staging;

extern void staging_init(Staging *staging, const Board *board, IdSet *ids);
extern void staging_free(Staging *staging);

/* Stages each event of a message that counts, and then ends the message. */
extern void staging_add(Staging *staging, const Event *event, Bucket *bucket, bool recorded);
extern void staging_end_message(Staging *staging);

/* Between messages: finishes with the events that are staged. */
extern void staging_flush(Staging *staging);

extern void staging_adjust(Staging *staging, const Adjustment *adjustment, Bucket *bucket);

/* On the main thread: returns the counted events and the duplicates, and adds the signals' ids. */
extern OutcomeCounts staging_take(Staging *staging, Bitmapset **signals);

#endif
