/* How far the partitions have been read, for status, sync and the memory of ids. */
#include "postgres.h"

#include "worker/kafka/consumer.h"
#include "worker/kafka/fetcher.h"
#include "worker/kafka/progress.h"
#include "worker/worker.h"

/* How long sync waits for another producer's transaction to end. */
#define HELD_PATIENCE_MS 2000

static char survey_failure[TROUBLE_BYTES];
static bool sync_asked;
static TimestampTz held_since;

int64
consumer_lag(void)
{
	int64 lag = 0;
	ListCell *cell;

	foreach (cell, all_partitions)
	{
		const Partition *partition = lfirst(cell);

		if (partition->error == NULL)
			lag += Max(0, partition->end_offset - partition->next_offset);
	}
	return lag;
}

Work
consumer_work(void)
{
	Work work = {0};
	ListCell *cell;

	foreach (cell, all_partitions)
	{
		const Partition *partition = lfirst(cell);
		bool held = partition->at_end && fetcher_end(partition) >= partition->end_offset;
		int64 readable_end =
			held ? partition->next_offset : Max(partition->next_offset, partition->end_offset);

		work.waiting |= partition->error == NULL && partition->stored_offset < readable_end;
		work.progress += partition->stored_offset;
	}
	return work;
}

bool
consumer_is_reading(void)
{
	ListCell *cell;

	foreach (cell, all_partitions)
	{
		const Partition *partition = lfirst(cell);

		if (partition->fetch != FETCH_NONE && !partition->at_end)
			return true;
	}
	return false;
}

static bool
is_caught_up(const Partition *partition)
{
	return partition->topic->found && partition->fetch != FETCH_NONE && partition->error == NULL &&
	       partition->next_offset >= partition->reread_until &&
	       (partition->at_end || partition->keeping_up ||
	        partition->next_offset >= partition->surveyed_end);
}

bool
consumer_caught_up(void)
{
	ListCell *cell;

	foreach (cell, all_topics)
	{
		const Topic *topic = lfirst(cell);

		if (!topic->found && !topic->missing)
			return false;
	}
	foreach (cell, all_partitions)
	{
		const Partition *partition = lfirst(cell);

		if (!partition->topic->missing && !is_caught_up(partition))
			return false;
	}
	return true;
}

TimestampTz
consumer_slowest_time(TimestampTz now)
{
	TimestampTz slowest = now;
	ListCell *cell;

	foreach (cell, all_partitions)
	{
		const Partition *partition = lfirst(cell);

		if (!partition->topic->missing && !is_caught_up(partition))
			slowest = Min(slowest, partition->last_time);
	}
	return slowest;
}

void
progress_set_failure(const char *failure)
{
	strlcpy(survey_failure, failure ? failure : "", sizeof(survey_failure));
}

static const char *
stoppage(void)
{
	ListCell *cell;

	foreach (cell, all_partitions)
		if (((Partition *) lfirst(cell))->error != NULL)
			return ((Partition *) lfirst(cell))->error;
	return NULL;
}

static const char *
kafka_failure(void)
{
	static char text[TROUBLE_BYTES];
	ListCell *cell;

	if (*survey_failure)
		return survey_failure;
	foreach (cell, all_partitions)
	{
		const Partition *partition = lfirst(cell);

		if (!partition->failure)
			continue;
		kafka_describe_fetch_error(text, sizeof(text), partition->topic->source->topic,
		                           partition->id, partition->failure_offset, partition->failure);
		return text;
	}
	return NULL;
}

static void
show(Trouble kind, const char *message)
{
	if (message != NULL)
		trouble_report(MyWorker, kind, "%s", message);
	else
		trouble_clear(MyWorker, kind);
}

void
progress_report(void)
{
	show(TROUBLE_PARTITION, stoppage());
	show(TROUBLE_KAFKA, kafka_failure());
	show(TROUBLE_GAP, topics_recent_gap());
}

void
progress_forget_ends(void)
{
	ListCell *cell;

	foreach (cell, all_topics)
		((Topic *) lfirst(cell))->sync_listed = false;
	foreach (cell, all_partitions)
		((Partition *) lfirst(cell))->sync_end = NO_OFFSET;
	sync_asked = true;
	held_since = 0;
}

void
progress_take_ends(Topic *topic, const TopicMetadata *survey)
{
	if (topic->sync_listed)
		return;
	for (int id = 0; topic->found && id < survey->partition_count; id++)
		((Partition *) list_nth(topic->partitions, id))->sync_end = survey->partitions[id].high;
	topic->sync_listed = topic->found || (topic->missing && topic->partitions == NIL);
}

bool
progress_lacks_ends(void)
{
	ListCell *cell;

	foreach (cell, all_topics)
		if (sync_asked && !((Topic *) lfirst(cell))->sync_listed)
			return true;
	return false;
}

/* Kafka has shown that there are records up to the end, and yet has none to give. */
static bool
is_held(const Partition *partition)
{
	return partition->at_end && fetcher_end(partition) >= partition->sync_end;
}

static Reach
reach_of_partitions(const char **why)
{
	static char text[TROUBLE_BYTES];
	const Partition *held = NULL;
	ListCell *cell;

	*why = text;
	foreach (cell, all_partitions)
	{
		const Partition *partition = lfirst(cell);

		if (partition->sync_end == NO_OFFSET ||
		    (partition->fetch == FETCH_READING && partition->next_offset >= partition->sync_end))
			continue;
		if (!is_held(partition))
		{
			snprintf(text, sizeof(text),
			         "partition %d of topic \"%s\" has been read to offset %lld of %lld",
			         partition->id, partition->topic->source->topic,
			         (long long) partition->next_offset, (long long) partition->sync_end);
			held_since = 0;
			return REACH_WAITING;
		}
		held = partition;
	}
	if (held == NULL)
		return REACH_DONE;

	snprintf(text, sizeof(text),
	         "a producer's open transaction holds back partition %d of topic \"%s\" at offset %lld",
	         held->id, held->topic->source->topic, (long long) held->next_offset);
	if (held_since == 0)
		held_since = GetCurrentTimestamp();
	return TimestampDifferenceExceeds(held_since, GetCurrentTimestamp(), HELD_PATIENCE_MS)
	           ? REACH_HELD
	           : REACH_WAITING;
}

/* A stopped partition that is being checked may yet prove sound. */
static const char *
certain_stoppage(void)
{
	ListCell *cell;

	foreach (cell, all_partitions)
	{
		const Partition *partition = lfirst(cell);

		if (partition->error != NULL && partition->fetch == FETCH_NONE)
			return partition->error;
	}
	return NULL;
}

Reach
consumer_reach(const char **why)
{
	const char *failure = kafka_failure();

	if (progress_lacks_ends())
	{
		*why = failure ? failure : "Kafka has not answered yet";
		return REACH_WAITING;
	}
	if ((*why = certain_stoppage()) != NULL)
		return REACH_FAILED;

	Reach reach = reach_of_partitions(why);

	if (failure == NULL || reach == REACH_HELD)
		return reach;

	/* A topic that does not exist yet has nothing to wait for, but is worth a warning. */
	*why = failure;
	return reach == REACH_DONE ? REACH_HELD : reach;
}
