/* The main thread's part in reading Kafka: metadata, the status, and the copy of the offsets. */
#include "postgres.h"

#include <unistd.h>

#include "commands/dbcommands.h"
#include "miscadmin.h"

#include "common/kafka/metadata_thread.h"
#include "worker/consume/consumer.h"
#include "worker/consume/thread_pool.h"

#define LOOK_MS 100
#define METADATA_MS 2000
#define URGENT_METADATA_MS 100
#define MIRROR_MS 5000

/* Kafka forgets the offsets of a group that is silent for long, so they are repeated. */
#define REPEAT_MIRROR_MS 60000

#define BACKLOG_MESSAGES 50000

/* After this long without reading, as when Kafka is down, lag no longer counts as a backlog. */
#define STALLED_MS 3000

/* How long sync waits for another producer's transaction to end. */
#define HELD_PATIENCE_MS 2000

/* Whether the partitions' end offsets in PostgreSQL are the ones that Kafka last listed. */
typedef enum EndsState
{
	ENDS_SETTLED, /* they are, or Kafka could not tell */
	ENDS_LISTED,  /* they wait for a take */
	ENDS_TAKEN    /* they wait for the journal to be applied */
} EndsState;

struct Consumer
{
	Worker *worker;
	ThreadPool pool;
	Topics *topics;
	int wake[2];
	const char *group;
	ConsumerStatus status;
	int64 looked_ms;
	int64 taken_messages;
	int64 seen_messages; /* how many had been read at the last look */
	int64 read_ms;       /* when that last grew */

	MetadataThread *metadata; /* NULL until the clients can be made */
	bool is_asking;
	int64 answered_ms;           /* 0 until the first answer, or failure to make the clients */
	char failure[TROUBLE_BYTES]; /* of that answer */
	EndsState ends;

	bool is_syncing;
	bool has_asked_for_sync; /* the latest request began after consumer_begin_sync */
	int64 held_since_ms;

	int64 mirrored_ms;
	bool mirror_is_stale;
};

static void
show_trouble(Worker *worker, Trouble kind, const char *message)
{
	if (message != NULL)
		trouble_report(worker, kind, "%s", message);
	else
		trouble_clear(worker, kind);
}

static const char *
kafka_failure(const Consumer *consumer)
{
	return *consumer->failure ? consumer->failure : progress_fetch_failure(consumer->topics);
}

static void
show_troubles(Consumer *consumer)
{
	show_trouble(consumer->worker, TROUBLE_PARTITION, progress_stoppage(consumer->topics));
	show_trouble(consumer->worker, TROUBLE_KAFKA, kafka_failure(consumer));
	show_trouble(consumer->worker, TROUBLE_GAP, topics_recent_gap(consumer->topics));
}

Consumer *
consumer_create(Worker *worker, const List *sources, IdSet *ids)
{
	Consumer *consumer = palloc0(sizeof(Consumer));

	consumer->worker = worker;
	consumer->group =
		psprintf("ranking.%s.%s", get_database_name(MyDatabaseId), worker->board->name);
	consumer->mirror_is_stale = true;
	kafka_pipe(consumer->wake);
	pool_init(&consumer->pool, worker, sources, ids, consumer->wake[1]);
	consumer->topics = &consumer->pool.commons.topics;
	topics_load(consumer->topics, worker->board, sources);
	consumer->status.progress = progress_measure(consumer->topics);
	return consumer;
}

static void
note_answer(Consumer *consumer, const char *failure)
{
	strlcpy(consumer->failure, failure ? failure : "", sizeof(consumer->failure));
	consumer->answered_ms = clock_ms();
	consumer->is_asking = false;
}

/* A faulty properties file is no ERROR, so that events from record() go on counting. */
static void
open_clients(Consumer *consumer)
{
	List *names = NIL;
	char *failure = NULL;

	for (int i = 0; i < consumer->topics->count; i++)
		names = lappend(names, (char *) consumer->topics->topics[i].source->topic);
	if (consumer->pool.count > 0 || pool_add_thread(&consumer->pool, &failure))
		consumer->metadata =
			metadata_thread_create(names, consumer->group, consumer->wake[1], &failure);
	if (consumer->metadata == NULL)
		note_answer(consumer, failure);
}

static void
ask_for_metadata(Consumer *consumer)
{
	if (consumer->metadata == NULL)
		open_clients(consumer);
	consumer->has_asked_for_sync = true;
	if (consumer->metadata == NULL)
		return;

	for (int i = 0; i < consumer->topics->count; i++)
		topics_prepare_request(consumer->topics, i, metadata_thread_topic(consumer->metadata, i));
	metadata_thread_ask(consumer->metadata);
	consumer->is_asking = true;
}

static void
take_metadata(Consumer *consumer)
{
	const char *failure = NULL;
	bool found_all = true;

	for (int i = 0; i < consumer->topics->count; i++)
	{
		const TopicMetadata *metadata = metadata_thread_topic(consumer->metadata, i);
		Topic *topic = &consumer->topics->topics[i];

		/* A client can't be made to forget a topic, and would go on asking for it. */
		topics_take_metadata(consumer->topics, i, metadata);
		if (topic->missing && topic->was_fetched)
			worker_restart(consumer->worker);

		if (consumer->is_syncing && consumer->has_asked_for_sync)
			progress_take_ends(topic, metadata);
		found_all &= topic->found || topic->partitions == NIL;
		if (failure == NULL)
			failure = metadata_thread_failure(consumer->metadata, i);
	}
	note_answer(consumer, failure);
	pool_wake(&consumer->pool);

	if (found_all && progress_measure(consumer->topics).has_news)
		consumer->ends = ENDS_LISTED;
	else if (!found_all || consumer->ends != ENDS_TAKEN)
	{
		consumer->ends = ENDS_SETTLED;
		slot_set_lag_known(consumer->worker->slot, found_all);
	}
}

static bool
metadata_is_due(const Consumer *consumer)
{
	bool lacks_ends = consumer->is_syncing && !progress_has_ends(consumer->topics);
	bool urgent =
		consumer->metadata != NULL && (consumer->status.progress.wants_metadata || lacks_ends);

	if (consumer->is_asking || consumer->topics->count == 0)
		return false;
	return !consumer->has_asked_for_sync ||
	       clock_ms() - consumer->answered_ms >= (urgent ? URGENT_METADATA_MS : METADATA_MS);
}

/*
 * Copies the offsets to a consumer group, for lag tools. Nothing reads them back, so a failure does
 * not matter.
 */
static void
mirror_offsets(Consumer *consumer)
{
	int64 interval_ms = consumer->mirror_is_stale ? MIRROR_MS : REPEAT_MIRROR_MS;
	ListCell *cell;

	if (consumer->metadata == NULL || clock_ms() - consumer->mirrored_ms < interval_ms)
		return;

	rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);

	foreach (cell, consumer->topics->partitions)
	{
		const Partition *partition = lfirst(cell);

		if (consumer->topics->topics[partition->topic_index].found)
			rd_kafka_topic_partition_list_add(list, partition->topic,
			                                  partition->stored.position.partition)
				->offset = partition->committed_offset;
	}
	if (list->cnt > 0)
		rd_kafka_commit(metadata_thread_client(consumer->metadata), list, true);
	rd_kafka_topic_partition_list_destroy(list);
	consumer->mirrored_ms = clock_ms();
	consumer->mirror_is_stale = false;
}

static SyncReach
judge_sync(Consumer *consumer, const char **why)
{
	const char *failure = kafka_failure(consumer);

	if (!progress_has_ends(consumer->topics))
	{
		*why = failure ? failure : "Kafka has not answered yet";
		return REACH_WAITING;
	}

	SyncReach reach = progress_reach(consumer->topics, why);

	if (reach != REACH_HELD || consumer->held_since_ms == 0)
		consumer->held_since_ms = reach == REACH_HELD ? clock_ms() : 0;
	if (reach == REACH_HELD && clock_ms() - consumer->held_since_ms < HELD_PATIENCE_MS)
		reach = REACH_WAITING;
	if (failure == NULL || reach == REACH_HELD || reach == REACH_FAILED)
		return reach;

	/* A topic that does not exist yet has nothing to wait for, but deserves a warning. */
	*why = failure;
	return reach == REACH_DONE ? REACH_HELD : reach;
}

static void
update_status(Consumer *consumer)
{
	ConsumerStatus *status = &consumer->status;
	int64 messages = consumer->taken_messages + pool_load(&consumer->pool).messages;
	const char *why = "";

	topics_take_news(consumer->topics);
	if (messages > consumer->seen_messages)
		consumer->read_ms = clock_ms();
	consumer->seen_messages = messages;
	status->progress = progress_measure(consumer->topics);
	status->progress.has_news |= pool_has_spare_threads(&consumer->pool);
	status->has_backlog =
		status->progress.lag > BACKLOG_MESSAGES && clock_ms() - consumer->read_ms < STALLED_MS;
	status->read_messages = messages;
	status->reach = consumer->is_syncing ? judge_sync(consumer, &why) : REACH_WAITING;
	strlcpy(status->why, why, sizeof(status->why));
}

/* Pausing the threads costs them time, so it is done only on a timer and for certain news. */
static bool
must_look(Consumer *consumer, bool may_count)
{
	char bytes[256];

	(void) !read(consumer->wake[0], bytes, sizeof(bytes));
	return atomic_exchange(&consumer->pool.commons.has_ended, false) ||
	       may_count != consumer->pool.commons.may_count ||
	       clock_ms() - consumer->looked_ms >= LOOK_MS ||
	       (consumer->is_asking && metadata_thread_is_idle(consumer->metadata));
}

void
consumer_step(Consumer *consumer, bool may_count)
{
	if (!must_look(consumer, may_count))
		return;

	pool_pause(&consumer->pool);
	pool_permit(&consumer->pool, consumer->worker, may_count);
	if (consumer->is_asking && metadata_thread_is_idle(consumer->metadata))
		take_metadata(consumer);
	update_status(consumer);
	if (may_count)
		pool_balance(&consumer->pool);
	if (metadata_is_due(consumer))
		ask_for_metadata(consumer);
	mirror_offsets(consumer);

	/* Until the first answer, what the last worker reported still stands. */
	if (consumer->answered_ms != 0 || consumer->topics->count == 0)
		show_troubles(consumer);
	pool_resume(&consumer->pool);
	consumer->looked_ms = clock_ms();
}

pgsocket
consumer_socket(const Consumer *consumer)
{
	return consumer->wake[0];
}

const ConsumerStatus *
consumer_status(const Consumer *consumer)
{
	return &consumer->status;
}

CounterLoad
consumer_load(const Consumer *consumer)
{
	return pool_load(&consumer->pool);
}

bool
consumer_prepare(Consumer *consumer)
{
	return pool_pack(&consumer->pool);
}

/*
 * All threads are taken at one moment. Otherwise a duplicate could be committed as read while the
 * first copy, which another thread had counted, was not.
 */
void
consumer_take(Consumer *consumer, Counts *counts)
{
	pool_pause(&consumer->pool);
	consumer->taken_messages += pool_load(&consumer->pool).messages;
	pool_take(&consumer->pool, counts);
	counts->changed_partitions = topics_save(consumer->topics, &counts->batch);
	update_status(consumer);
	pool_resume(&consumer->pool);

	consumer->mirror_is_stale |= counts->batch.positions != NIL;
	if (consumer->ends == ENDS_LISTED)
		consumer->ends = ENDS_TAKEN;
}

void
consumer_note_stored(Consumer *consumer)
{
	if (consumer->ends != ENDS_TAKEN)
		return;
	slot_set_lag_known(consumer->worker->slot, true);
	consumer->ends = ENDS_SETTLED;
}

void
consumer_begin_sync(Consumer *consumer)
{
	pool_pause(&consumer->pool);
	progress_forget_ends(consumer->topics);
	consumer->is_syncing = true;
	consumer->has_asked_for_sync = false;
	consumer->held_since_ms = 0;
	if (metadata_is_due(consumer))
		ask_for_metadata(consumer);
	update_status(consumer);
	pool_resume(&consumer->pool);
}

void
consumer_end_sync(Consumer *consumer)
{
	consumer->is_syncing = false;
}
