/* Sends a source's messages in the inbox through its transform, some thousands at a time. */
#include "postgres.h"

#include "common/base/heap.h"
#include "worker/count/inbox_lane.h"

/* The results of a slow transform are committed this often. */
#define TAKE_MS 500

void
lane_refill(InboxLane *lane, int64 settled_id)
{
	if (lane->taken < lane->count)
		return;
	if (lane->job != NULL)
		transform_job_release(lane->job);
	lane->job = NULL;
	if (inbox_last_drawn_id() < lane->floor_id)
		return;

	InboxMessages waiting = inbox_peek(lane->board, lane->source_id, lane->floor_id);

	lane->floor_id =
		Max(lane->floor_id, Min(waiting.count > 0 ? waiting.ids[0] : NO_ROW, settled_id + 1));
	if (waiting.count == 0)
		return;

	Transcoded json =
		counter_transcode(lane->counter, lane->source_id, waiting.messages, waiting.count);

	lane->ids = memcpy(heap_resize(lane->ids, waiting.count * sizeof(int64)), waiting.ids,
	                   waiting.count * sizeof(int64));
	lane->count = json.count;
	lane->taken = 0;
	lane->taken_ms = clock_ms();
	lane->job = transform_job_create(json.messages, json.count);
	transformer_submit(lane->transformer, lane->job);
}

bool
lane_has_results(const InboxLane *lane)
{
	int done = lane->job != NULL ? transform_job_done(lane->job) : 0;

	return done > lane->taken && (done == lane->count || clock_ms() - lane->taken_ms >= TAKE_MS);
}

InboxMessages
lane_take(InboxLane *lane, const Message **rewritten)
{
	int count = transform_job_done(lane->job) - lane->taken;
	InboxMessages taken = inbox_take_peeked(lane->board, lane->ids + lane->taken, count);

	*rewritten = transform_job_results(lane->job, taken.messages, lane->taken, count);
	lane->taken += count;
	lane->taken_ms = clock_ms();
	return taken;
}
