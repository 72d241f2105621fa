/* The client that fetches records, from all partitions into one queue. */
#include "postgres.h"

#include <pthread.h>
#include <stdatomic.h>

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "worker/kafka/fetcher.h"

/* From Kafka's protocol. */
#define REQUEST_FETCH 1
#define REQUEST_METADATA 3
#define REQUEST_API_VERSIONS 18

/* A topic can be deleted, created and refilled in a pause of this length. */
#define LONG_PAUSE_MS 1000

#define BATCHES_PER_NUDGE 16

static rd_kafka_t *client;
static rd_kafka_queue_t *queue;
static uint64 takes;

/* No take may span the start or stop of a partition, or it would mix records from both sides. */
static pthread_mutex_t taking = PTHREAD_MUTEX_INITIALIZER;

static atomic_bool has_fetched;
static atomic_bool disturbed;

/* Set only if the library must be nudged. */
static char *sasl_username;
static char *sasl_password;

/*
 * librdkafka hides a lost connection or a vanished partition, and fetches on from the same offset
 * of whatever log it then finds. But first it opens a connection or asks for metadata. This runs on
 * its threads.
 */
static rd_kafka_resp_err_t
watch_request(rd_kafka_t *sender, int fd, const char *broker, int32_t broker_id, int16_t request,
              int16_t version, int32_t correlation, size_t size, void *context)
{
	if (request == REQUEST_FETCH)
		atomic_store(&has_fetched, true);
	else if ((request == REQUEST_METADATA || request == REQUEST_API_VERSIONS) &&
	         atomic_load(&has_fetched))
		atomic_store(&disturbed, true);
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
watch_client(rd_kafka_t *created, const rd_kafka_conf_t *conf, void *context, char *error,
             size_t error_size)
{
	return rd_kafka_interceptor_add_on_request_sent(created, "ranking", watch_request, NULL);
}

bool
fetcher_open(int wake_fd, char **failure)
{
	if (client != NULL)
		return true;

	rd_kafka_conf_t *conf = kafka_configure(failure);

	if (conf == NULL)
		return false;
	rd_kafka_conf_interceptor_add_on_new(conf, "ranking", watch_client, NULL);

	bool needs_nudges = !kafka_set(conf, "fetch.queue.backoff.ms", "5");

	client = kafka_open(conf, failure);
	if (client == NULL)
		return false;
	if (needs_nudges)
	{
		const rd_kafka_conf_t *used = rd_kafka_conf(client);

		sasl_username = MemoryContextStrdup(TopMemoryContext, kafka_get(used, "sasl.username"));
		sasl_password = MemoryContextStrdup(TopMemoryContext, kafka_get(used, "sasl.password"));
	}
	queue = rd_kafka_queue_new(client);
	rd_kafka_queue_io_event_enable(queue, wake_fd, "", 1);
	return true;
}

static void
fail(const Topic *topic)
{
	ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
	        errmsg("could not read topic \"%s\": %s", topic->source->topic,
	               rd_kafka_err2str(rd_kafka_last_error())));
}

void
fetcher_start(Partition *partition, int64 offset, Fetch fetch)
{
	Topic *topic = partition->topic;

	fetcher_stop(partition);
	if (topic->handle == NULL)
	{
		rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(client);

		rd_kafka_topic_conf_set_opaque(conf, topic);
		topic->handle = rd_kafka_topic_new(client, topic->source->topic, conf);
	}
	pthread_mutex_lock(&taking);
	if (topic->handle == NULL ||
	    rd_kafka_consume_start_queue(topic->handle, partition->id, offset, queue) != 0)
		fail(topic);
	partition->fetch = fetch;
	partition->fetched_from = offset;
	partition->first_take = takes;
	pthread_mutex_unlock(&taking);
}

void
fetcher_stop(Partition *partition)
{
	pthread_mutex_lock(&taking);
	if (partition->fetch >= FETCH_CHECKING &&
	    rd_kafka_consume_stop(partition->topic->handle, partition->id) != 0)
		fail(partition->topic);
	pthread_mutex_unlock(&taking);
	partition->fetch = FETCH_NONE;
	partition->at_end = false;
}

void
fetcher_refresh(Topic *topic)
{
	const rd_kafka_metadata_t *metadata;

	/* The client takes the answer in, even though nobody waits for it. */
	if (topic->handle != NULL && !rd_kafka_metadata(client, false, topic->handle, &metadata, 0))
		rd_kafka_metadata_destroy(metadata);
}

/*
 * Before version 2.2, a thread that finds the queue full sleeps for a second. Setting the same
 * credentials again is the one call that wakes it and neither blocks nor sends anything.
 */
static void
nudge(void)
{
	if (sasl_username != NULL)
		rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(client, sasl_username, sasl_password));
}

int
fetcher_take(rd_kafka_message_t **records, bool behind, uint64 *take)
{
	static uint64 full_batches;

	pthread_mutex_lock(&taking);

	int count = (int) rd_kafka_consume_batch_queue(queue, 0, records, FETCH_BATCH);

	if (count == FETCH_BATCH ? ++full_batches % BATCHES_PER_NUDGE == 0 : behind)
		nudge();
	*take = takes++;
	pthread_mutex_unlock(&taking);
	return count;
}

bool
fetcher_has_doubts(TimestampTz now)
{
	static TimestampTz last_call;
	bool paused = TimestampDifferenceExceeds(last_call, now, LONG_PAUSE_MS);

	last_call = now;
	return atomic_exchange(&disturbed, false) || paused;
}

int64
fetcher_end(const Partition *partition)
{
	int64_t low;
	int64_t high;

	if (partition->fetch != FETCH_READING ||
	    rd_kafka_get_watermark_offsets(client, partition->topic->source->topic, partition->id, &low,
	                                   &high))
		return NO_OFFSET;
	return high;
}

void
fetcher_discard_events(void)
{
	rd_kafka_poll(client, 0);
}
