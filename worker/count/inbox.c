/* Drains ranking._inbox. */
#include "postgres.h"

#include "miscadmin.h"

#include "common/storage/log_floor.h"
#include "common/storage/partitions.h"
#include "common/storage/query.h"
#include "worker/count/inbox.h"
#include "worker/count/inbox_lane.h"
#include "worker/count/inbox_schemas.h"

#define MESSAGES_AT_ONCE 256

struct Inbox
{
	const Board *board;
	const List *sources;
	Counter *counter;
	LogFloor floor;
	int lane_count;
	InboxLane lanes[FLEXIBLE_ARRAY_MEMBER];
};

Inbox *
inbox_create(const Worker *worker, const List *sources, IdSet *ids)
{
	const Board *board = worker->board;
	Inbox *inbox = palloc(sizeof(Inbox) + list_length(sources) * sizeof(InboxLane));
	ListCell *cell;

	sources = inbox_schemas_attach(board, sources);
	*inbox = (Inbox){.board = board,
	                 .sources = sources,
	                 .counter = counter_create(board, sources, ids),
	                 .floor = log_floor("_inbox", inbox_last_drawn_id)};
	foreach (cell, sources)
	{
		int32 id = ((StoredSource *) lfirst(cell))->id;
		Transformer *transformer = transformers_find(worker->transformers, id);

		if (transformer != NULL)
			inbox->lanes[inbox->lane_count++] = (InboxLane){board, id, transformer, inbox->counter};
	}
	return inbox;
}

static int64
find_oldest(Inbox *inbox)
{
	return log_find_oldest(&inbox->floor, inbox_oldest_id, inbox->board->id);
}

int64
inbox_newest(Inbox *inbox)
{
	inbox_schemas_refresh(inbox->sources);
	for (int i = 0; i < inbox->lane_count; i++)
		lane_refill(&inbox->lanes[i], inbox->floor.settled_id);
	return find_oldest(inbox) != NO_ROW ? inbox_last_drawn_id() : 0;
}

/* Counts the leading messages that are all of one source, and returns how many there are. */
static int
count_run(Counter *counter, const Message *messages, const Message *rewritten,
          const Origin *origins, int limit)
{
	TimestampTz latest[MESSAGES_AT_ONCE];
	int count = 1;

	while (count < Min(limit, MESSAGES_AT_ONCE) && origins[count].source_id == origins->source_id)
		count++;
	if (rewritten != NULL)
		counter_count_rewritten(counter, messages, rewritten, origins, count, latest);
	else
		counter_count(counter, messages, origins, count, latest);

	/* Replay must know of every day that a record from Kafka has counted in. */
	for (int i = 0; i < count; i++)
		if (origins[i].source_id != RECORD_SOURCE && !TIMESTAMP_IS_NOBEGIN(latest[i]))
			partition_save_day(origins[i].source_id, origins[i].partition, origins[i].offset,
			                   latest[i]);
	return count;
}

/* rewritten is NULL unless the messages have been through a transform. */
static void
count_taken(Inbox *inbox, InboxMessages taken, const Message *rewritten, Counts *counts)
{
	ListCell *cell;

	for (int done = 0; done < taken.count;)
	{
		CHECK_FOR_INTERRUPTS();
		done +=
			count_run(inbox->counter, taken.messages + done, rewritten ? rewritten + done : NULL,
		              taken.origins + done, taken.count - done);
	}
	counter_take(inbox->counter, counts);
	foreach (cell, taken.retries)
		counts_add_retry(counts, *(SourceRetry *) lfirst(cell));
}

static void
drain_lane(Inbox *inbox, InboxLane *lane, Counts *counts)
{
	if (lane_has_results(lane))
	{
		const Message *rewritten;
		InboxMessages taken = lane_take(lane, &rewritten);

		count_taken(inbox, taken, rewritten, counts);
	}
	lane_refill(lane, inbox->floor.settled_id);
}

int64
inbox_drain(Inbox *inbox, CountLimits limits, Counts *counts)
{
	counter_set_limits(inbox->counter, limits);
	inbox_schemas_refresh(inbox->sources);
	for (int i = 0; i < inbox->lane_count; i++)
		drain_lane(inbox, &inbox->lanes[i], counts);
	if (find_oldest(inbox) == NO_ROW)
		return NO_ROW;
	count_taken(inbox, inbox_take(inbox->board, inbox->floor.id), NULL, counts);
	return find_oldest(inbox);
}

bool
inbox_has_results(const Inbox *inbox)
{
	for (int i = 0; i < inbox->lane_count; i++)
		if (lane_has_results(&inbox->lanes[i]))
			return true;
	return false;
}

const Transformer *
inbox_awaits(const Inbox *inbox)
{
	for (int i = 0; i < inbox->lane_count; i++)
		if (inbox->lanes[i].job != NULL)
			return inbox->lanes[i].transformer;
	return NULL;
}
