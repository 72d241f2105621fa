/* Fetches topics' metadata on a thread with its own client, and explains why a fetch failed. */
#include "postgres.h"

#include <pthread.h>

#include "utils/builtins.h"

#include "common/base/thread.h"
#include "common/kafka/metadata_thread.h"

/* How long to wait for a broker before checking whether all have refused the connection. */
#define FIRST_TRY_MS 500

/* Older versions of librdkafka send a nonce that Kafka 4 takes for a wrong password. */
#define SCRAM_FIXED_VERSION 0x020601ff

struct MetadataThread
{
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	bool busy;
	char cluster[NAMEDATALEN];

	/* The thread owns the other fields while busy is set, and the main thread otherwise. */
	rd_kafka_t *client;
	int wake_fd;
	bool all_down;
	rd_kafka_resp_err_t cause; /* why connections have failed since the last answer */
	char cause_text[256];
	int topic_count;
	TopicMetadata topics[FLEXIBLE_ARRAY_MEMBER];
};

static bool
is_refusal(rd_kafka_resp_err_t error)
{
	return error == RD_KAFKA_RESP_ERR__AUTHENTICATION || error == RD_KAFKA_RESP_ERR__SSL;
}

static bool
is_unreachable(rd_kafka_resp_err_t error)
{
	return error == RD_KAFKA_RESP_ERR__TRANSPORT || error == RD_KAFKA_RESP_ERR__TIMED_OUT;
}

/* Keeps only an outage's first cause, without timings, so that its message stays the same. */
static void
note_error(rd_kafka_t *client, int error, const char *text, void *context)
{
	MetadataThread *thread = context;

	if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
		thread->all_down = true;
	else if (!thread->cause || (is_refusal(error) && !is_refusal(thread->cause)))
	{
		const char *timings = strstr(text, " (after ");

		thread->cause = error;
		snprintf(thread->cause_text, sizeof(thread->cause_text), "%.*s",
		         (int) (timings ? (size_t) (timings - text) : strlen(text)), text);
	}
}

/* Gives up early if every broker has refused the connection. */
static void
fetch_topic(MetadataThread *thread, TopicMetadata *topic)
{
	metadata_fetch(thread->client, topic, FIRST_TRY_MS);
	rd_kafka_poll(thread->client, 0);
	if (is_unreachable(topic->error) &&
	    !(topic->error == RD_KAFKA_RESP_ERR__TRANSPORT && thread->all_down))
	{
		metadata_fetch(thread->client, topic, METADATA_TIMEOUT_MS);
		rd_kafka_poll(thread->client, 0);
	}
	if (!is_unreachable(topic->error))
	{
		thread->all_down = false;
		thread->cause = RD_KAFKA_RESP_ERR_NO_ERROR;
	}
}

/* Once Kafka has failed to answer for one topic, the others are not waited for. */
static void
fetch_all(MetadataThread *thread)
{
	for (int i = 0; i < thread->topic_count; i++)
	{
		TopicMetadata *topic = &thread->topics[i];

		if (i > 0 && is_unreachable(topic[-1].error))
			topic->error = topic[-1].error;
		else
			fetch_topic(thread, topic);
	}
}

static void
destroy(MetadataThread *thread)
{
	for (int i = 0; i < thread->topic_count; i++)
	{
		rd_kafka_topic_destroy(thread->topics[i].topic);
		free(thread->topics[i].partitions);
	}
	if (thread->client != NULL)
		rd_kafka_destroy(thread->client);
	free(thread);
}

static void
await_work(MetadataThread *thread)
{
	pthread_mutex_lock(&thread->mutex);
	while (!thread->busy)
		pthread_cond_wait(&thread->changed, &thread->mutex);
	pthread_mutex_unlock(&thread->mutex);
}

static void
set_busy(MetadataThread *thread, bool busy)
{
	pthread_mutex_lock(&thread->mutex);
	thread->busy = busy;
	pthread_cond_signal(&thread->changed);
	pthread_mutex_unlock(&thread->mutex);
}

static __attribute__((noreturn)) void *
run(void *context)
{
	MetadataThread *thread = context;

	for (;;)
	{
		await_work(thread);
		fetch_all(thread);
		set_busy(thread, false);
		pipe_wake(thread->wake_fd);
	}
}

static int
fetch_wait_ms(const rd_kafka_conf_t *conf)
{
	return pg_strtoint32(kafka_get(conf, "fetch.wait.max.ms"));
}

static bool
open_client(MetadataThread *thread, const char *group, char **failure)
{
	rd_kafka_conf_t *conf = kafka_configure(thread->cluster, failure);

	if (conf == NULL)
		return false;

	/* A read_committed client is not told of the records behind an open transaction. */
	kafka_set(conf, "isolation.level", "read_uncommitted");

	/*
	 * The client fetches single records, and a waiting fetch would delay its next request. But if
	 * the file asks for a longer wait, the broker may need it to read from tiered storage.
	 */
	if (fetch_wait_ms(conf) <= DEFAULT_FETCH_WAIT_MS)
		kafka_set(conf, "fetch.wait.max.ms", "1");
	kafka_set(conf, "max.partition.fetch.bytes", "1");
	kafka_set(conf, "queued.min.messages", "10");
	if (group != NULL)
		kafka_set(conf, "group.id", group);
	rd_kafka_conf_set_opaque(conf, thread);
	rd_kafka_conf_set_error_cb(conf, note_error);
	thread->client = kafka_open(thread->cluster, conf, failure);
	return thread->client != NULL;
}

static bool
open_topics(MetadataThread *thread, const List *topics)
{
	while (thread->topic_count < list_length(topics))
	{
		const char *name = list_nth(topics, thread->topic_count);
		rd_kafka_topic_t *topic = rd_kafka_topic_new(thread->client, name, NULL);

		if (topic == NULL)
			return false;
		thread->topics[thread->topic_count++] =
			(TopicMetadata){.topic = topic,
		                    .fetch_wait_ms = fetch_wait_ms(rd_kafka_conf(thread->client)),
		                    .time_ms = NOT_ASKED};
	}
	return true;
}

MetadataThread *
metadata_thread_create(const char *cluster, const List *topics, const char *group, int wake_fd,
                       char **failure)
{
	MetadataThread *thread =
		calloc(1, sizeof(MetadataThread) + list_length(topics) * sizeof(TopicMetadata));

	if (thread == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	pthread_mutex_init(&thread->mutex, NULL);
	pthread_cond_init(&thread->changed, NULL);
	thread->wake_fd = wake_fd;
	strlcpy(thread->cluster, cluster, sizeof(thread->cluster));

	if (open_client(thread, group, failure))
	{
		if (open_topics(thread, topics) && thread_start(run, thread))
			return thread;
		*failure = psprintf("could not start a Kafka client: %m");
	}
	destroy(thread);
	return NULL;
}

void
metadata_thread_ask(MetadataThread *thread)
{
	set_busy(thread, true);
}

bool
metadata_thread_is_idle(MetadataThread *thread)
{
	pthread_mutex_lock(&thread->mutex);

	bool idle = !thread->busy;

	pthread_mutex_unlock(&thread->mutex);
	return idle;
}

TopicMetadata *
metadata_thread_topic(MetadataThread *thread, int index)
{
	return &thread->topics[index];
}

rd_kafka_t *
metadata_thread_client(MetadataThread *thread)
{
	return thread->client;
}

static char *
describe_outage(MetadataThread *thread)
{
	const rd_kafka_conf_t *conf = rd_kafka_conf(thread->client);
	const char *brokers = kafka_get(conf, "bootstrap.servers");
	const char *mechanism = kafka_get(conf, "sasl.mechanisms");
	const char *file = kafka_properties_name(thread->cluster);
	bool is_denied = thread->cause == RD_KAFKA_RESP_ERR__AUTHENTICATION;
	const char *cure = psprintf("check that it runs, %sand %s",
	                            *thread->cluster ? "" : "ranking.kafka_brokers ", file);

	if (is_denied && pg_strcasecmp(mechanism, "OAUTHBEARER") == 0)
		return psprintf("could not log in to Kafka at \"%s\" with a token (%s); check the token's "
		                "source in %s",
		                brokers, thread->cause_text, file);
	if (is_denied && strncmp(mechanism, "SCRAM", 5) == 0 &&
	    rd_kafka_version() < SCRAM_FIXED_VERSION)
		cure = psprintf("SCRAM with Kafka 4 needs librdkafka 2.6.1, and %s is installed; with an "
		                "older Kafka, check the password in %s",
		                rd_kafka_version_str(), file);
	else if (is_refusal(thread->cause))
		cure = psprintf("check %s", file);
	return psprintf("could not reach Kafka at \"%s\" (%s); %s", brokers,
	                thread->cause ? thread->cause_text : "no answer", cure);
}

char *
metadata_thread_failure(MetadataThread *thread, int index)
{
	const TopicMetadata *metadata = &thread->topics[index];
	const char *topic = topic_phrase(rd_kafka_topic_name(metadata->topic), thread->cluster);

	if (is_unreachable(metadata->error))
		return describe_outage(thread);
	if (topic_is_missing(metadata))
		return psprintf("Kafka has no %s; create it, or call ranking.drop_source", topic);
	if (metadata->error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
		return psprintf("Kafka denies access to %s; grant Read on it", topic);
	if (metadata->error)
		return psprintf("could not look up %s (%s); check Kafka's health", topic,
		                rd_kafka_err2str(metadata->error));
	for (int id = 0; id < metadata->partition_count; id++)
		if (metadata->partitions[id].error)
			return psprintf(
				"partition %d of %s is unavailable in Kafka; check that its leader is up "
				"and can be reached at its advertised address",
				id, topic);
	return NULL;
}
