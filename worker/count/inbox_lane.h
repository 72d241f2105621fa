/*
 * The inbox's messages of one source that has a transform. They stay in the table while it works
 * on them, and the board's other messages go past.
 */
#ifndef RANKING_INBOX_LANE_H
#define RANKING_INBOX_LANE_H

#include "common/storage/inbox_rows.h"
#include "worker/count/counter.h"
#include "worker/transform/transformer.h"

/* Set the first four fields and zero the rest. */
typedef struct InboxLane
{
	const Board *board;
	int32 source_id;
	Transformer *transformer;
	Counter *counter;

	int64 floor_id;    /* the source has no message below it, and never will */
	TransformJob *job; /* NULL if no message is known to be waiting */
	int64 *ids;        /* of the job's messages, in the heap */
	int count;
	int taken;
	int64 taken_ms;
} InboxLane;

/*
 * Submits the oldest messages, unless some are with the transform already. No more rows can appear
 * up to settled_id. It needs a transaction, and ends the life of what lane_take has returned.
 */
extern void lane_refill(InboxLane *lane, int64 settled_id);

/* Whether enough results have come for a commit. */
extern bool lane_has_results(const InboxLane *lane);

/* Deletes the messages that have their results, and returns both. */
extern InboxMessages lane_take(InboxLane *lane, const Message **rewritten);

#endif
