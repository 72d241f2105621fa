/* Loads, adds and saves partitions. */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/base/clock.h"
#include "worker/consume/topics.h"

/* How long a gap keeps its board degraded. */
#define GAP_TROUBLE_MS (60 * 60 * 1000)

static Partition *
add_partition(Topics *topics, int index, const StoredPartition *stored)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(topics->topics));
	Topic *topic = &topics->topics[index];
	Partition *partition = palloc(sizeof(Partition));

	Assert(stored->position.partition == list_length(topic->partitions));
	partition_init(partition, stored);
	partition->topic = topic->source->topic;
	partition->description = topic->source->description;
	partition->topic_index = index;
	if (stored->latest_day != DT_NOBEGIN)
		partition->counted_until =
			window_at(topics->board->zone, PERIOD_DAY, stored->latest_day).end;
	topic->partitions = lappend(topic->partitions, partition);
	topics->partitions = lappend(topics->partitions, partition);
	MemoryContextSwitchTo(caller);
	return partition;
}

void
topics_load(Topics *topics, const Board *board, const List *sources)
{
	*topics = (Topics){.board = board,
	                   .cluster = ((StoredSource *) linitial(sources))->cluster,
	                   .count = list_length(sources),
	                   .topics = palloc0(list_length(sources) * sizeof(Topic))};
	for (int i = 0; i < topics->count; i++)
	{
		ListCell *cell;

		topics->topics[i].source = list_nth(sources, i);
		foreach (cell, partitions_load(topics->topics[i].source->id))
			add_partition(topics, i, lfirst(cell));
	}
	topics->has_gap = gap_load_latest(board, &topics->latest_gap);
}

void
topics_prepare_request(Topics *topics, int index, TopicMetadata *metadata)
{
	const Topic *topic = &topics->topics[index];
	TimestampTz start_time = topic->source->start_time;
	ListCell *cell;

	metadata->time_ms = topic->partitions == NIL && start_time != DT_NOBEGIN
	                        ? Max(0, timestamp_to_unix_ms(start_time))
	                        : NOT_ASKED;
	metadata->ask_policy = false;
	foreach (cell, topic->partitions)
	{
		Partition *partition = lfirst(cell);

		partition->offset_when_asked = partition->stored.position.next_offset;
		partition->wants_metadata = false;
		metadata->ask_policy |=
			partition->state == PARTITION_IDLE && partition->unexplained.outcome != FETCHED_NOTHING;
	}
}

/* A source's start applies to the partitions that it first finds. Later ones are read whole. */
static void
add_new_partitions(Topics *topics, int index, const TopicMetadata *metadata)
{
	const Topic *topic = &topics->topics[index];
	bool first_sight = topic->partitions == NIL;

	for (int id = 0; first_sight && id < metadata->partition_count; id++)
		if (metadata->partitions[id].error)
			return;
	for (int id = list_length(topic->partitions); id < metadata->partition_count; id++)
	{
		int64 start = first_sight ? metadata->partitions[id].at_time : 0;
		StoredPartition stored = {.position = {.source_id = topic->source->id,
		                                       .partition = id,
		                                       .next_offset = start,
		                                       .end_offset = start,
		                                       .last.offset = NO_OFFSET,
		                                       .last_time = DT_NOBEGIN},
		                          .start_offset = start,
		                          .first.offset = NO_OFFSET,
		                          .reread_from = DT_NOBEGIN,
		                          .latest_day = DT_NOBEGIN};
		Partition *partition = add_partition(topics, index, &stored);

		partition->offset_when_asked = start;
		partition->has_changed = true;
	}
}

void
topics_take_metadata(Topics *topics, int index, const TopicMetadata *metadata)
{
	Topic *topic = &topics->topics[index];
	ListCell *cell;

	if (!metadata->error)
		add_new_partitions(topics, index, metadata);
	topic->missing = topic_is_missing(metadata);
	topic->found = !metadata->error && topic->partitions != NIL;
	if (!topic->found)
		return;

	foreach (cell, topic->partitions)
	{
		Partition *partition = lfirst(cell);
		int id = foreach_current_index(cell);

		if (id < metadata->partition_count && metadata->partitions[id].error)
			topic->found = false;
		else
			partition_take_metadata(partition, metadata);
		topic->was_fetched |= partition_is_fetched(partition);
	}
}

static void
word_error(const Topics *topics, Partition *partition)
{
	const char *cluster = *topics->cluster ? psprintf(", cluster => '%s'", topics->cluster) : "";

	partition->stored.error = MemoryContextStrdup(
		GetMemoryChunkContext(partition),
		psprintf("partition %d of %s was recreated or truncated (%s); call "
	             "ranking.seek('%s', '%s', 'earliest'%s) to count what is new in it",
	             partition->stored.position.partition, partition->description, partition->new_error,
	             topics->board->name, partition->topic, cluster));
	partition->new_error = NULL;
}

static Gap
gap_of(const Partition *partition)
{
	return (Gap){.source_id = partition->stored.position.source_id,
	             .partition = partition->stored.position.partition,
	             .first_offset = partition->gap_from,
	             .last_offset = partition->gap_until - 1,
	             .noticed_at = clock_now()};
}

void
topics_take_news(Topics *topics)
{
	ListCell *cell;

	foreach (cell, topics->partitions)
	{
		Partition *partition = lfirst(cell);

		if (partition->new_error != NULL)
			word_error(topics, partition);
		if (partition->gap_from != NO_OFFSET)
		{
			topics->has_gap = true;
			topics->latest_gap = gap_of(partition);
		}
	}
}

static void
save_partition(Partition *partition, Batch *batch)
{
	const ReadPosition *position = &partition->stored.position;
	Gap gap = gap_of(partition);

	if (partition->has_changed)
		partition_save(&partition->stored);
	if (partition->gap_from != NO_OFFSET)
		gap_save(&gap);
	for (uint32 i = 0; i < partition->day_count; i++)
		partition_save_day(position->source_id, position->partition, partition->days[i].offset,
		                   partition->days[i].at);
	if (partition->has_moved)
		batch->positions = lappend(
			batch->positions, memcpy(palloc(sizeof(ReadPosition)), position, sizeof(ReadPosition)));

	partition->committed_offset = position->next_offset;
	partition->has_changed = partition->has_moved = false;
	partition->gap_from = NO_OFFSET;
	partition->day_count = 0;
}

bool
topics_save(Topics *topics, Batch *batch)
{
	bool changed = false;
	ListCell *cell;

	topics_take_news(topics);
	foreach (cell, topics->partitions)
	{
		Partition *partition = lfirst(cell);

		changed |= partition->has_changed;
		if (partition->has_changed || partition->has_moved)
			save_partition(partition, batch);
	}
	return changed;
}

const char *
topics_recent_gap(const Topics *topics)
{
	const Gap *gap = &topics->latest_gap;

	if (!topics->has_gap ||
	    TimestampDifferenceExceeds(gap->noticed_at, clock_now(), GAP_TROUBLE_MS))
		return NULL;
	for (int i = 0; i < topics->count; i++)
		if (topics->topics[i].source->id == gap->source_id)
			return psprintf("Kafka deleted offsets %lld to %lld of partition %d of %s "
			                "before they were read; see ranking.gaps, and lengthen the topic's "
			                "retention",
			                (long long) gap->first_offset, (long long) gap->last_offset,
			                gap->partition, topics->topics[i].source->description);
	return NULL;
}
