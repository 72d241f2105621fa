/* The main thread's part in reading a group: metadata, the status, and the copy of the offsets. */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "miscadmin.h"

#include "worker/consume/source_group.h"

#define METADATA_MS 2000
#define URGENT_METADATA_MS 100
#define MIRROR_MS 5000

/* Kafka forgets the offsets of a group that is silent for long, so they are repeated. */
#define REPEAT_MIRROR_MS 60000

#define BACKLOG_MESSAGES 50000

/* After this long without reading, as when Kafka is down, lag no longer counts as a backlog. */
#define STALLED_MS 3000

/*
 * A transform that does fewer than this between two looks gains nothing from large batches, which
 * would delay the events of the board's other sources.
 */
#define BRISK_MESSAGES 1000

/* How long sync waits for another producer's transaction to end. */
#define HELD_PATIENCE_MS 2000

const char *
group_failure(const SourceGroup *group)
{
	const char *failure = *group->failure ? group->failure : progress_fetch_failure(group->topics);

	return failure != NULL ? failure : schema_loader_failure(group->schemas);
}

SourceGroup *
group_create(Worker *worker, const List *sources, IdSet *ids, int wake_fd, int group_count)
{
	SourceGroup *group = palloc0(sizeof(SourceGroup));
	const StoredSource *first = linitial(sources);

	group->worker = worker;
	group->group_id =
		psprintf("ranking.%s.%s", get_database_name(MyDatabaseId), worker->board->name);
	group->mirror_is_stale = true;
	group->schemas = schema_loader_create(worker, sources);
	pool_init(&group->pool, worker, sources, ids, wake_fd, group_count);
	group->pool.commons.transformer = transformers_find(worker->transformers, first->id);
	group->topics = &group->pool.commons.topics;
	topics_load(group->topics, worker->board, sources);
	group->status.progress = progress_measure(group->topics);
	return group;
}

static void
note_answer(SourceGroup *group, const char *failure)
{
	strlcpy(group->failure, failure ? failure : "", sizeof(group->failure));
	group->answered_ms = clock_ms();
	group->is_asking = false;
}

/* A faulty properties file is no ERROR, so that events from record() go on counting. */
static void
open_clients(SourceGroup *group)
{
	List *names = NIL;
	char *failure = NULL;

	for (int i = 0; i < group->topics->count; i++)
		names = lappend(names, (char *) group->topics->topics[i].source->topic);
	if (group->pool.count > 0 || pool_add_thread(&group->pool, &failure))
		group->metadata = metadata_thread_create(group->topics->cluster, names, group->group_id,
		                                         group->pool.commons.wake_fd, &failure);
	if (group->metadata == NULL)
		note_answer(group, failure);
}

static void
ask_for_metadata(SourceGroup *group)
{
	if (group->metadata == NULL)
		open_clients(group);
	group->has_asked_for_sync = true;
	if (group->metadata == NULL)
		return;

	for (int i = 0; i < group->topics->count; i++)
		topics_prepare_request(group->topics, i, metadata_thread_topic(group->metadata, i));
	metadata_thread_ask(group->metadata);
	group->is_asking = true;
}

static void
take_metadata(SourceGroup *group)
{
	const char *failure = NULL;
	bool found_all = true;

	for (int i = 0; i < group->topics->count; i++)
	{
		const TopicMetadata *metadata = metadata_thread_topic(group->metadata, i);
		Topic *topic = &group->topics->topics[i];

		topics_take_metadata(group->topics, i, metadata);

		/* A client can't be made to forget a topic, and would go on asking for it. */
		if (topic->missing && topic->was_fetched)
			worker_restart(group->worker);

		if (group->is_syncing && group->has_asked_for_sync)
			progress_take_ends(topic, metadata);
		found_all &= topic->found || topic->partitions == NIL;
		if (failure == NULL)
			failure = metadata_thread_failure(group->metadata, i);
	}
	note_answer(group, failure);
	pool_wake(&group->pool);

	if (found_all && progress_measure(group->topics).has_news)
		group->ends = ENDS_LISTED;
	else if (!found_all || group->ends != ENDS_TAKEN)
	{
		group->ends = ENDS_SETTLED;
		group->lag_known_ms = found_all ? clock_ms() : 0;
	}
}

static bool
metadata_is_due(const SourceGroup *group)
{
	bool lacks_ends = group->is_syncing && !progress_has_ends(group->topics);
	bool urgent = group->metadata != NULL && (group->status.progress.wants_metadata || lacks_ends);

	if (group->is_asking)
		return false;
	return !group->has_asked_for_sync ||
	       clock_ms() - group->answered_ms >= (urgent ? URGENT_METADATA_MS : METADATA_MS);
}

/*
 * Copies the offsets to a consumer group, for lag tools. Nothing reads them back, so a failure does
 * not matter.
 */
static void
mirror_offsets(SourceGroup *group)
{
	int64 interval_ms = group->mirror_is_stale ? MIRROR_MS : REPEAT_MIRROR_MS;
	ListCell *cell;

	if (group->metadata == NULL || clock_ms() - group->mirrored_ms < interval_ms)
		return;

	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);

	foreach (cell, group->topics->partitions)
	{
		const Partition *partition = lfirst(cell);

		if (group->topics->topics[partition->topic_index].found)
			rd_kafka_topic_partition_list_add(list, partition->topic,
			                                  partition->stored.position.partition)
				->offset = partition->committed_offset;
	}
	if (list->cnt > 0)
		rd_kafka_commit(metadata_thread_client(group->metadata), list, true);
	rd_kafka_topic_partition_list_destroy(list);
	group->mirrored_ms = clock_ms();
	group->mirror_is_stale = false;
}

static SyncReach
judge_sync(SourceGroup *group, const char **why)
{
	const char *failure = group_failure(group);

	if (!progress_has_ends(group->topics))
	{
		*why = failure ? failure : "Kafka has not answered yet";
		return REACH_WAITING;
	}

	SyncReach reach = progress_reach(group->topics, why);
	const Transformer *transformer = group->pool.commons.transformer;

	if (reach == REACH_WAITING && transformer != NULL && transformer_trouble(transformer) != NULL)
	{
		*why = transformer_trouble(transformer);
		return transformer_is_unusable(transformer) ? REACH_FAILED : REACH_WAITING;
	}
	if (reach != REACH_HELD || group->held_since_ms == 0)
		group->held_since_ms = reach == REACH_HELD ? clock_ms() : 0;
	if (reach == REACH_HELD && clock_ms() - group->held_since_ms < HELD_PATIENCE_MS)
		reach = REACH_WAITING;
	if (failure == NULL || reach == REACH_HELD || reach == REACH_FAILED)
		return reach;

	/* A topic that does not exist yet has nothing to wait for, but deserves a warning. */
	*why = failure;
	return reach == REACH_DONE ? REACH_HELD : reach;
}

static void
update_status(SourceGroup *group)
{
	ConsumerStatus *status = &group->status;
	int64 messages = group->taken_messages + pool_load(&group->pool).messages;
	const char *why = "";

	topics_take_news(group->topics);
	if (messages - group->seen_messages >= (group->pool.commons.transformer ? BRISK_MESSAGES : 1))
		group->read_ms = clock_ms();
	group->seen_messages = messages;
	status->progress = progress_measure(group->topics);
	status->progress.has_news |= pool_has_spare_threads(&group->pool);
	status->has_backlog =
		status->progress.lag > BACKLOG_MESSAGES && clock_ms() - group->read_ms < STALLED_MS;
	status->read_messages = messages;
	status->reach = group->is_syncing ? judge_sync(group, &why) : REACH_WAITING;
	strlcpy(status->why, why, sizeof(status->why));
}

bool
group_has_news(SourceGroup *group, bool may_count)
{
	return atomic_exchange(&group->pool.commons.has_ended, false) ||
	       may_count != group->pool.commons.may_count ||
	       (group->is_asking && metadata_thread_is_idle(group->metadata));
}

void
group_look(SourceGroup *group, bool may_count)
{
	pool_permit(&group->pool, may_count);
	if (group->is_asking && metadata_thread_is_idle(group->metadata))
		take_metadata(group);
	if (schema_loader_look(group->schemas, group->topics))
		pool_wake(&group->pool);
	update_status(group);

	/* More threads would only wait for the one process of a transform. */
	if (may_count && group->pool.commons.transformer == NULL)
		pool_balance(&group->pool);
	if (metadata_is_due(group))
		ask_for_metadata(group);
	mirror_offsets(group);
}

void
group_take(SourceGroup *group, Counts *counts)
{
	int positions = list_length(counts->batch.positions);

	group->taken_messages += pool_load(&group->pool).messages;
	pool_take(&group->pool, counts);
	counts->changed_partitions |= topics_save(group->topics, &counts->batch);
	update_status(group);
	group->mirror_is_stale |= list_length(counts->batch.positions) > positions;
	if (group->ends == ENDS_LISTED)
		group->ends = ENDS_TAKEN;
}

void
group_note_stored(SourceGroup *group)
{
	if (group->ends != ENDS_TAKEN)
		return;
	group->lag_known_ms = clock_ms();
	group->ends = ENDS_SETTLED;
}

void
group_begin_sync(SourceGroup *group)
{
	progress_forget_ends(group->topics);
	group->is_syncing = true;
	group->has_asked_for_sync = false;
	group->held_since_ms = 0;
	if (metadata_is_due(group))
		ask_for_metadata(group);
	update_status(group);
}
