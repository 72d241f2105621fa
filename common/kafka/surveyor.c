/* Runs surveys on a thread with its own client, so that no PostgreSQL process waits for Kafka. */
#include "postgres.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "common/kafka/surveyor.h"
#include "common/base/settings.h"
#include "common/base/thread.h"

/* How long to wait for a broker before looking whether all have refused. */
#define FIRST_TRY_MS 500

/* Older versions send a nonce that Kafka 4 takes for a wrong password. */
#define SCRAM_MENDED_VERSION 0x020601ff

struct Surveyor
{
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	bool busy;
	bool abandoned;

	/* The rest is the thread's while it is busy. */
	rd_kafka_t *client;
	int wake_fd;
	bool all_down;
	rd_kafka_resp_err_t cause; /* why connections have failed since the last answer */
	char cause_text[256];
	int topic_count;
	TopicSurvey topics[FLEXIBLE_ARRAY_MEMBER];
};

static bool
is_refusal(rd_kafka_resp_err_t error)
{
	return error == RD_KAFKA_RESP_ERR__AUTHENTICATION || error == RD_KAFKA_RESP_ERR__SSL;
}

static bool
is_silence(rd_kafka_resp_err_t error)
{
	return error == RD_KAFKA_RESP_ERR__TRANSPORT || error == RD_KAFKA_RESP_ERR__TIMED_OUT;
}

/* Keeps an outage's first cause, without its timings, so that the outage is logged once. */
static void
note_error(rd_kafka_t *client, int error, const char *text, void *context)
{
	Surveyor *surveyor = context;

	if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
		surveyor->all_down = true;
	else if (!surveyor->cause || (is_refusal(error) && !is_refusal(surveyor->cause)))
	{
		const char *timings = strstr(text, " (after ");

		surveyor->cause = error;
		snprintf(surveyor->cause_text, sizeof(surveyor->cause_text), "%.*s",
		         (int) (timings ? (size_t) (timings - text) : strlen(text)), text);
	}
}

static void
survey_patiently(Surveyor *surveyor, TopicSurvey *topic)
{
	survey_topic(surveyor->client, topic, FIRST_TRY_MS);
	rd_kafka_poll(surveyor->client, 0);
	if (is_silence(topic->error) &&
	    !(topic->error == RD_KAFKA_RESP_ERR__TRANSPORT && surveyor->all_down))
	{
		survey_topic(surveyor->client, topic, SURVEY_TIMEOUT_MS);
		rd_kafka_poll(surveyor->client, 0);
	}
	if (!is_silence(topic->error))
	{
		surveyor->all_down = false;
		surveyor->cause = RD_KAFKA_RESP_ERR_NO_ERROR;
	}
}

static void
survey_all(Surveyor *surveyor)
{
	for (int i = 0; i < surveyor->topic_count; i++)
	{
		TopicSurvey *topic = &surveyor->topics[i];

		if (i > 0 && is_silence(topic[-1].error))
			topic->error = topic[-1].error;
		else
			survey_patiently(surveyor, topic);
	}
}

static void
destroy(Surveyor *surveyor)
{
	for (int i = 0; i < surveyor->topic_count; i++)
	{
		rd_kafka_topic_destroy(surveyor->topics[i].topic);
		free(surveyor->topics[i].questions);
		free(surveyor->topics[i].extents);
	}
	if (surveyor->client != NULL)
		rd_kafka_destroy(surveyor->client);
	close(surveyor->wake_fd);
	free(surveyor);
}

/* False once the surveyor is abandoned. */
static bool
await_work(Surveyor *surveyor)
{
	pthread_mutex_lock(&surveyor->mutex);
	while (!surveyor->busy && !surveyor->abandoned)
		pthread_cond_wait(&surveyor->changed, &surveyor->mutex);

	bool wanted = !surveyor->abandoned;

	pthread_mutex_unlock(&surveyor->mutex);
	return wanted;
}

static void
set_flag(Surveyor *surveyor, bool *flag, bool value)
{
	pthread_mutex_lock(&surveyor->mutex);
	*flag = value;
	pthread_cond_signal(&surveyor->changed);
	pthread_mutex_unlock(&surveyor->mutex);
}

static void *
run(void *context)
{
	Surveyor *surveyor = context;

	while (await_work(surveyor))
	{
		survey_all(surveyor);
		set_flag(surveyor, &surveyor->busy, false);

		/* If the pipe is full, its reader will wake anyway. */
		(void) !write(surveyor->wake_fd, "", 1);
	}
	destroy(surveyor);
	return NULL;
}

static bool
open_client(Surveyor *surveyor, const char *group, char **failure)
{
	rd_kafka_conf_t *conf = kafka_configure(failure);

	if (conf == NULL)
		return false;

	/* A read_committed client is not told of the records behind an open transaction. */
	kafka_set(conf, "isolation.level", "read_uncommitted");

	/* It fetches single records, and asks its next question on the same connection. */
	kafka_set(conf, "fetch.wait.max.ms", "1");
	kafka_set(conf, "max.partition.fetch.bytes", "1");
	kafka_set(conf, "queued.min.messages", "10");
	if (group != NULL)
		kafka_set(conf, "group.id", group);
	rd_kafka_conf_set_opaque(conf, surveyor);
	rd_kafka_conf_set_error_cb(conf, note_error);
	surveyor->client = kafka_open(conf, failure);
	return surveyor->client != NULL;
}

static bool
open_topics(Surveyor *surveyor, const List *topics)
{
	while (surveyor->topic_count < list_length(topics))
	{
		const char *name = list_nth(topics, surveyor->topic_count);
		rd_kafka_topic_t *topic = rd_kafka_topic_new(surveyor->client, name, NULL);

		if (topic == NULL)
			return false;
		surveyor->topics[surveyor->topic_count++] =
			(TopicSurvey){.topic = topic, .time_ms = NOT_ASKED};
	}
	return true;
}

Surveyor *
surveyor_create(const List *topics, const char *group, int wake_fd, char **failure)
{
	Surveyor *surveyor = calloc(1, sizeof(Surveyor) + list_length(topics) * sizeof(TopicSurvey));

	if (surveyor == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	pthread_mutex_init(&surveyor->mutex, NULL);
	pthread_cond_init(&surveyor->changed, NULL);
	surveyor->wake_fd = fcntl(wake_fd, F_DUPFD_CLOEXEC, 0);

	if (open_client(surveyor, group, failure))
	{
		if (surveyor->wake_fd >= 0 && open_topics(surveyor, topics) && thread_start(run, surveyor))
			return surveyor;
		*failure = psprintf("could not start a Kafka client: %m");
	}
	destroy(surveyor);
	return NULL;
}

void
surveyor_abandon(Surveyor *surveyor)
{
	set_flag(surveyor, &surveyor->abandoned, true);
}

void
surveyor_ask(Surveyor *surveyor)
{
	set_flag(surveyor, &surveyor->busy, true);
}

bool
surveyor_is_idle(Surveyor *surveyor)
{
	pthread_mutex_lock(&surveyor->mutex);

	bool idle = !surveyor->busy;

	pthread_mutex_unlock(&surveyor->mutex);
	return idle;
}

TopicSurvey *
surveyor_topic(Surveyor *surveyor, int index)
{
	return &surveyor->topics[index];
}

rd_kafka_t *
surveyor_client(Surveyor *surveyor)
{
	return surveyor->client;
}

static char *
describe_silence(Surveyor *surveyor)
{
	const char *mechanism = kafka_get(rd_kafka_conf(surveyor->client), "sasl.mechanisms");
	const char *cure = "check that it runs, ranking.kafka_brokers and ranking.kafka_config_file";

	if (surveyor->cause == RD_KAFKA_RESP_ERR__AUTHENTICATION &&
	    strncmp(mechanism, "SCRAM", 5) == 0 && rd_kafka_version() < SCRAM_MENDED_VERSION)
		cure = psprintf("SCRAM with Kafka 4 needs librdkafka 2.6.1, and %s is installed; with an "
		                "older Kafka, check the password in ranking.kafka_config_file",
		                rd_kafka_version_str());
	else if (is_refusal(surveyor->cause))
		cure = "check ranking.kafka_config_file";
	return psprintf("could not reach Kafka at \"%s\" (%s); %s", ranking_kafka_brokers,
	                surveyor->cause ? surveyor->cause_text : "no answer", cure);
}

char *
surveyor_failure(Surveyor *surveyor, int index)
{
	const TopicSurvey *survey = &surveyor->topics[index];
	const char *topic = rd_kafka_topic_name(survey->topic);

	if (is_silence(survey->error))
		return describe_silence(surveyor);
	if (topic_is_missing(survey))
		return psprintf("Kafka has no topic \"%s\"; create it, or call ranking.drop_source", topic);
	if (survey->error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
		return psprintf("Kafka denies access to topic \"%s\"; grant Read on it", topic);
	if (survey->error)
		return psprintf("could not look up topic \"%s\" (%s); check Kafka's health", topic,
		                rd_kafka_err2str(survey->error));
	for (int id = 0; id < survey->partition_count; id++)
		if (survey->extents[id].error)
			return psprintf("partition %d of topic \"%s\" is unavailable in Kafka; check that its "
			                "leader is up and can be reached at its advertised address",
			                id, topic);
	return NULL;
}
