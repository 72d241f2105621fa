/*
 * Reads a topic from start to end with librdkafka and throws it away: the rate that no consumer
 * built on the library can pass.
 *
 *     bare_consumer BROKERS TOPIC [PROPERTY=VALUE]...
 */
#include <err.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#include <librdkafka/rdkafka.h>

#define BATCH 4096
#define TIMEOUT_MS 30000

typedef struct Progress
{
	int unfinished_partitions;
	size_t messages;
	size_t bytes;
} Progress;

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

static void
set_property(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char error[512];

	if (rd_kafka_conf_set(conf, name, value, error, sizeof(error)) != RD_KAFKA_CONF_OK)
		errx(2, "%s", error);
}

static rd_kafka_t *
connect_to(const char *brokers, char **properties)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	rd_kafka_t *consumer;
	char error[512];

	set_property(conf, "bootstrap.servers", brokers);
	set_property(conf, "enable.partition.eof", "true");
	set_property(conf, "enable.auto.commit", "false");
	set_property(conf, "enable.auto.offset.store", "false");
	set_property(conf, "fetch.wait.max.ms", "10");

	/* Small fetches stay in the processor's cache: twice as cheap as those of a megabyte. */
	set_property(conf, "max.partition.fetch.bytes", "262144");

	/* A full queue stops fetching for a second. Discarding is too fast for this one to fill. */
	set_property(conf, "queued.min.messages", "10000000");
	set_property(conf, "queued.max.messages.kbytes", "2097151");

	for (; *properties; properties++)
	{
		char *value = *properties;
		const char *name = strsep(&value, "=");

		set_property(conf, name, value ? value : "");
	}
	consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, error, sizeof(error));
	if (consumer == NULL)
		errx(1, "%s", error);
	return consumer;
}

/* Routes every partition to one queue, and returns how many there are. */
static int
start_partitions(rd_kafka_t *consumer, rd_kafka_topic_t *topic, rd_kafka_queue_t *queue)
{
	const struct rd_kafka_metadata *metadata;
	rd_kafka_resp_err_t error = rd_kafka_metadata(consumer, 0, topic, &metadata, TIMEOUT_MS);
	int count;

	if (error || (error = metadata->topics[0].err))
		errx(1, "could not look up the topic: %s", rd_kafka_err2str(error));
	count = metadata->topics[0].partition_cnt;
	rd_kafka_metadata_destroy(metadata);

	for (int partition = 0; partition < count; partition++)
		if (rd_kafka_consume_start_queue(topic, partition, RD_KAFKA_OFFSET_BEGINNING, queue) < 0)
			errx(1, "could not consume: %s", rd_kafka_err2str(rd_kafka_last_error()));
	return count;
}

static void
discard(rd_kafka_message_t *message, Progress *progress)
{
	if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
		progress->unfinished_partitions--;
	else if (message->err)
		errx(1, "could not consume: %s", rd_kafka_message_errstr(message));
	else
	{
		progress->messages++;
		progress->bytes += message->len;
	}
	rd_kafka_message_destroy(message);
}

int
main(int argc, char **argv)
{
	static rd_kafka_message_t *batch[BATCH];
	double began = now();
	rd_kafka_t *consumer;
	rd_kafka_topic_t *topic;
	rd_kafka_queue_t *queue;
	Progress progress = {0};

	if (argc < 3)
		errx(2, "usage: bare_consumer BROKERS TOPIC [PROPERTY=VALUE]...");
	consumer = connect_to(argv[1], argv + 3);
	topic = rd_kafka_topic_new(consumer, argv[2], NULL);
	if (topic == NULL)
		errx(1, "could not open the topic: %s", rd_kafka_err2str(rd_kafka_last_error()));
	queue = rd_kafka_queue_new(consumer);
	progress.unfinished_partitions = start_partitions(consumer, topic, queue);

	while (progress.unfinished_partitions > 0)
	{
		ssize_t count = rd_kafka_consume_batch_queue(queue, 10, batch, BATCH);

		for (ssize_t i = 0; i < count; i++)
			discard(batch[i], &progress);
	}
	printf("{\"messages\": %zu, \"bytes\": %zu, \"seconds\": %.3f}\n", progress.messages,
	       progress.bytes, now() - began);
	return 0;
}
