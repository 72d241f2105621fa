/* Keeps a librdkafka client in step with the partitions of one thread. */
#include "postgres.h"

#include <stdatomic.h>

#include "common/base/arrays.h"
#include "common/base/clock.h"
#include "common/base/thread.h"
#include "worker/consume/fetcher.h"

/* From Kafka's protocol. */
#define REQUEST_FETCH 1
#define REQUEST_METADATA 3
#define REQUEST_API_VERSIONS 18

/* A topic can be deleted, created and refilled in a pause of this length. */
#define LONG_PAUSE_MS 1000

#define TAKES_A_NUDGE 8

/*
 * A thread looks whether its tally is full only between takes, and a large record may hold
 * thousands of events. So a take is sized by the records of the one before.
 */
#define TAKE_BYTES (512 * 1024)
#define FIRST_TAKE 8

typedef struct FetchedTopic
{
	const Topic *topic;
	rd_kafka_topic_t *handle; /* NULL until a partition is fetched */
	uint32 *starts;           /* for each partition, which of its starts is being fetched, or 0 */
	uint32 capacity;
	int partition_count; /* when the client last looked */
} FetchedTopic;

struct Fetcher
{
	int thread;
	rd_kafka_t *client;
	rd_kafka_queue_t *queue;
	uint64 takes;
	int next_take;  /* the most records */
	int64 asked_ms; /* the last call of fetcher_has_doubts */

	/* These are set only for a librdkafka that needs nudge(). */
	char *sasl_username;
	char *sasl_password;

	/* The library's threads set these. */
	atomic_bool has_fetched;
	atomic_bool disturbed;

	int topic_count;
	FetchedTopic topics[FLEXIBLE_ARRAY_MEMBER];
};

/*
 * librdkafka hides a lost connection or a vanished partition, and fetches on from the same offset
 * of whatever log it then finds. Before it does, it opens a connection or asks for metadata, so
 * those requests are taken as a sign that the logs must be checked.
 */
static rd_kafka_resp_err_t
watch_request(rd_kafka_t *sender, int fd, const char *broker, int32_t broker_id, int16_t request,
              int16_t version, int32_t correlation, size_t size, void *context)
{
	Fetcher *fetcher = context;

	if (request == REQUEST_FETCH)
		fetcher->has_fetched = true;
	else if ((request == REQUEST_METADATA || request == REQUEST_API_VERSIONS) &&
	         fetcher->has_fetched)
		fetcher->disturbed = true;
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
watch_client(rd_kafka_t *created, const rd_kafka_conf_t *conf, void *fetcher, char *error,
             size_t error_size)
{
	return rd_kafka_interceptor_add_on_request_sent(created, "ranking", watch_request, fetcher);
}

static char *
copy_property(const rd_kafka_t *client, const char *name)
{
	const char *value = kafka_get(rd_kafka_conf((rd_kafka_t *) client), name);

	return memcpy(heap_alloc(strlen(value) + 1), value, strlen(value));
}

Fetcher *
fetcher_create(const Topics *topics, int thread, int wake_fd, char **failure)
{
	rd_kafka_conf_t *conf = kafka_configure(topics->cluster, failure);

	if (conf == NULL)
		return NULL;

	Fetcher *fetcher = heap_alloc(sizeof(Fetcher) + topics->count * sizeof(FetchedTopic));
	bool needs_nudges = !kafka_set(conf, "fetch.queue.backoff.ms", "5");

	rd_kafka_conf_interceptor_add_on_new(conf, "ranking", watch_client, fetcher);
	fetcher->client = kafka_open(topics->cluster, conf, failure);
	if (fetcher->client == NULL)
	{
		heap_free(fetcher);
		return NULL;
	}
	if (needs_nudges)
	{
		fetcher->sasl_username = copy_property(fetcher->client, "sasl.username");
		fetcher->sasl_password = copy_property(fetcher->client, "sasl.password");
	}
	fetcher->thread = thread;
	fetcher->next_take = FIRST_TAKE;
	fetcher->asked_ms = clock_ms();
	fetcher->queue = rd_kafka_queue_new(fetcher->client);
	rd_kafka_queue_io_event_enable(fetcher->queue, wake_fd, "", 1);
	for (; fetcher->topic_count < topics->count; fetcher->topic_count++)
		fetcher->topics[fetcher->topic_count].topic = &topics->topics[fetcher->topic_count];
	return fetcher;
}

static void
stop(FetchedTopic *topic, int32 id)
{
	if (topic->starts[id] != 0 && rd_kafka_consume_stop(topic->handle, id) != 0)
		thread_fail(ERRCODE_SYSTEM_ERROR, "librdkafka could not stop fetching a partition");
	topic->starts[id] = 0;
}

void
fetcher_free(Fetcher *fetcher)
{
	for (int i = 0; i < fetcher->topic_count; i++)
		for (uint32 id = 0; id < fetcher->topics[i].capacity; id++)
			stop(&fetcher->topics[i], (int32) id);
	rd_kafka_queue_destroy(fetcher->queue);
	for (int i = 0; i < fetcher->topic_count; i++)
	{
		if (fetcher->topics[i].handle != NULL)
			rd_kafka_topic_destroy(fetcher->topics[i].handle);
		heap_free(fetcher->topics[i].starts);
	}
	rd_kafka_destroy(fetcher->client);
	heap_free(fetcher->sasl_username);
	heap_free(fetcher->sasl_password);
	heap_free(fetcher);
}

/* Starting a partition drops whatever the queue still holds of it. */
static void
start(Fetcher *fetcher, FetchedTopic *topic, Partition *partition)
{
	int32 id = partition->stored.position.partition;

	if (topic->handle == NULL)
	{
		rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(fetcher->client);

		rd_kafka_topic_conf_set_opaque(conf, topic);
		topic->handle = rd_kafka_topic_new(fetcher->client, partition->topic, conf);
	}
	if (topic->handle == NULL ||
	    rd_kafka_consume_start_queue(topic->handle, id, partition->fetch_from, fetcher->queue) != 0)
		partition_fail(partition, rd_kafka_last_error(), partition->fetch_from);
	else
		topic->starts[id] = partition->starts;
}

/* Which of the partition's starts this client should be fetching, or 0 for none. */
static inline uint32
wanted_start(const Fetcher *fetcher, const Partition *partition)
{
	return partition->thread == fetcher->thread && partition_is_fetched(partition)
	           ? partition->starts
	           : 0;
}

static void
follow_topic(Fetcher *fetcher, int index)
{
	FetchedTopic *topic = &fetcher->topics[index];
	int count = list_length(topic->topic->partitions);

	if (topic->partition_count < count)
	{
		array_reserve(HEAP, topic->starts, topic->capacity, (uint32) count);
		topic->partition_count = count;
		fetcher_refresh(fetcher, index);
	}
	for (int32 id = 0; id < count; id++)
	{
		Partition *partition = list_nth(topic->topic->partitions, id);
		uint32 wanted = wanted_start(fetcher, partition);

		if (topic->starts[id] == wanted)
			continue;
		stop(topic, id);
		if (wanted != 0)
			start(fetcher, topic, partition);
	}
}

void
fetcher_follow(Fetcher *fetcher)
{
	for (int i = 0; i < fetcher->topic_count; i++)
		follow_topic(fetcher, i);
}

void
fetcher_refresh(Fetcher *fetcher, int topic_index)
{
	rd_kafka_topic_t *handle = fetcher->topics[topic_index].handle;
	const rd_kafka_metadata_t *metadata;

	/* The client takes the answer in, even though nobody waits for it. */
	if (handle != NULL && !rd_kafka_metadata(fetcher->client, false, handle, &metadata, 0))
		rd_kafka_metadata_destroy(metadata);
}

/*
 * Before version 2.2, a thread that finds the queue full sleeps for a second. Setting the same
 * credentials again is the one call that wakes it and neither blocks nor sends anything.
 */
static void
nudge(const Fetcher *fetcher)
{
	if (fetcher->sasl_username != NULL)
		rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(
			fetcher->client, fetcher->sasl_username, fetcher->sasl_password));
}

static void
size_next_take(Fetcher *fetcher, rd_kafka_message_t **records, int count)
{
	int64 bytes = 1;
	int taken = 0;

	for (int i = 0; i < count; i++)
	{
		taken += !records[i]->err;
		bytes += records[i]->err ? 0 : (int64) records[i]->len;
	}
	if (taken > 0)
		fetcher->next_take = (int) Min((int64) TAKE_BYTES * taken / bytes + 1, FETCH_BATCH);
}

int
fetcher_take(Fetcher *fetcher, rd_kafka_message_t **records, bool behind)
{
	int count = (int) rd_kafka_consume_batch_queue(fetcher->queue, 0, records, fetcher->next_take);

	if (count == fetcher->next_take ? ++fetcher->takes % TAKES_A_NUDGE == 0 : behind)
		nudge(fetcher);
	size_next_take(fetcher, records, count);
	return Max(count, 0);
}

Partition *
fetcher_partition(const Fetcher *fetcher, const rd_kafka_message_t *record)
{
	const FetchedTopic *topic = record->rkt ? rd_kafka_topic_opaque(record->rkt) : NULL;
	int32 id = record->partition;

	if (topic == NULL || id < 0 || id >= topic->partition_count || topic->starts[id] == 0)
		return NULL;

	Partition *partition = list_nth(topic->topic->partitions, id);

	return wanted_start(fetcher, partition) == topic->starts[id] ? partition : NULL;
}

bool
fetcher_has_doubts(Fetcher *fetcher)
{
	int64 now = clock_ms();
	bool paused = now - fetcher->asked_ms > LONG_PAUSE_MS;

	fetcher->asked_ms = now;
	return atomic_exchange(&fetcher->disturbed, false) || paused;
}

void
fetcher_poll(Fetcher *fetcher)
{
	for (int i = 0; i < fetcher->topic_count; i++)
	{
		const FetchedTopic *topic = &fetcher->topics[i];

		for (int32 id = 0; id < topic->partition_count; id++)
		{
			Partition *partition = list_nth(topic->topic->partitions, id);
			int64_t low, high;

			if (topic->starts[id] != 0 && partition->state == PARTITION_READING &&
			    !rd_kafka_get_watermark_offsets(fetcher->client, partition->topic, id, &low, &high))
				partition_note_high_watermark(partition, high);
		}
	}
	rd_kafka_poll(fetcher->client, 0);
}
