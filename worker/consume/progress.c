/* Sums up the partitions for status, for sync and for the memory of ids. */
#include "postgres.h"

#include "worker/consume/progress.h"

static bool
is_caught_up(const Topic *topic, const Partition *partition)
{
	int64 next_offset = partition->stored.position.next_offset;

	return topic->found && partition_is_fetched(partition) && !partition_is_stopped(partition) &&
	       next_offset >= partition->stored.reread_until &&
	       (partition_is_at_end(partition) || partition->keeping_up ||
	        next_offset >= partition->listed_end);
}

/* Whether an open transaction holds records back: Kafka has some up to end, but gives none. */
static bool
is_held_before(const Partition *partition, int64 end)
{
	return partition_is_at_end(partition) && partition->fetched_end >= end;
}

static void
add_partition(ReadProgress *progress, const Topic *topic, const Partition *partition)
{
	const ReadPosition *position = &partition->stored.position;
	int64 readable_end = is_held_before(partition, position->end_offset)
	                         ? position->next_offset
	                         : Max(position->next_offset, position->end_offset);

	progress->lag += partition_lag(partition);
	progress->has_news |= partition->has_moved || partition->has_changed;
	progress->has_changes |= partition->has_changed;
	progress->wants_metadata |= partition->wants_metadata;
	progress->work.waiting |=
		!partition_is_stopped(partition) && partition->committed_offset < readable_end;
	progress->work.progress += partition->committed_offset;
	if (!topic->missing && !is_caught_up(topic, partition))
	{
		progress->caught_up = false;
		progress->slowest_time = Min(progress->slowest_time, position->last_time);
	}
}

ReadProgress
progress_measure(const Topics *topics)
{
	ReadProgress progress = NO_READ_PROGRESS;

	for (int i = 0; i < topics->count; i++)
	{
		const Topic *topic = &topics->topics[i];
		ListCell *cell;

		progress.caught_up &= topic->found || topic->missing;
		foreach (cell, topic->partitions)
			add_partition(&progress, topic, lfirst(cell));
	}
	return progress;
}

void
progress_merge(ReadProgress *sum, const ReadProgress *more)
{
	sum->lag += more->lag;
	sum->caught_up &= more->caught_up;
	sum->has_news |= more->has_news;
	sum->has_changes |= more->has_changes;
	sum->wants_metadata |= more->wants_metadata;
	sum->slowest_time = Min(sum->slowest_time, more->slowest_time);
	sum->work.waiting |= more->work.waiting;
	sum->work.progress += more->work.progress;
}

const char *
progress_stoppage(const Topics *topics)
{
	ListCell *cell;

	foreach (cell, topics->partitions)
		if (((Partition *) lfirst(cell))->stored.error != NULL)
			return ((Partition *) lfirst(cell))->stored.error;
	return NULL;
}

const char *
progress_fetch_failure(const Topics *topics)
{
	ListCell *cell;

	foreach (cell, topics->partitions)
	{
		const Partition *partition = lfirst(cell);
		const ReadPosition *position = &partition->stored.position;
		char message[TROUBLE_BYTES];

		if (!partition->failure)
			continue;
		kafka_describe_fetch_error(message, sizeof(message), partition->description,
		                           position->partition, partition->failure_offset,
		                           partition->failure);
		return pstrdup(message);
	}
	return NULL;
}

void
progress_forget_ends(Topics *topics)
{
	ListCell *cell;

	for (int i = 0; i < topics->count; i++)
		topics->topics[i].sync_listed = false;
	foreach (cell, topics->partitions)
		((Partition *) lfirst(cell))->sync_end = NO_OFFSET;
}

void
progress_take_ends(Topic *topic, const TopicMetadata *metadata)
{
	if (topic->sync_listed)
		return;
	for (int id = 0; topic->found && id < metadata->partition_count; id++)
		((Partition *) list_nth(topic->partitions, id))->sync_end = metadata->partitions[id].high;
	topic->sync_listed = topic->found || (topic->missing && topic->partitions == NIL);
}

bool
progress_has_ends(const Topics *topics)
{
	for (int i = 0; i < topics->count; i++)
		if (!topics->topics[i].sync_listed)
			return false;
	return true;
}

static SyncReach
reach_of_partition(const Partition *partition, const char **why)
{
	const ReadPosition *position = &partition->stored.position;

	if (partition->stored.error != NULL && !partition_is_fetched(partition))
	{
		*why = partition->stored.error;
		return REACH_FAILED;
	}
	if (partition->sync_end == NO_OFFSET ||
	    ((partition->state == PARTITION_READING || partition->waits_for_schema) &&
	     position->next_offset >= partition->sync_end))
		return REACH_DONE;
	if (is_held_before(partition, partition->sync_end))
	{
		*why = psprintf(
			"a producer's open transaction holds back partition %d of %s at offset %lld",
			position->partition, partition->description, (long long) position->next_offset);
		return REACH_HELD;
	}
	*why = psprintf("partition %d of %s has been read to offset %lld of %lld", position->partition,
	                partition->description, (long long) position->next_offset,
	                (long long) partition->sync_end);
	return REACH_WAITING;
}

SyncReach
progress_reach(const Topics *topics, const char **why)
{
	SyncReach gravest = REACH_DONE;
	ListCell *cell;

	foreach (cell, topics->partitions)
	{
		const char *reason = NULL;
		SyncReach reach = reach_of_partition(lfirst(cell), &reason);

		if (reach > gravest)
		{
			gravest = reach;
			*why = reason;
		}
	}
	return gravest;
}
