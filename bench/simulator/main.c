/* A shop's traffic for the demo, tests and benchmarks: paces the events and sends them out. */
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "bench/simulator/format.h"

typedef struct Output
{
	rd_kafka_t *producer; /* NULL for standard output */
	rd_kafka_topic_t *topic;
	const Options *options;
} Output;

static double
seconds_by(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static void
on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *opaque)
{
	if (message->err)
		errx(1, "could not deliver a message: %s", rd_kafka_err2str(message->err));
}

static Output
open_output(const Options *options)
{
	Output output = {.options = options};
	char error[512];

	if (options->topic == NULL)
		return output;
	rd_kafka_conf_set_dr_msg_cb(options->kafka, on_delivery);
	output.producer = rd_kafka_new(RD_KAFKA_PRODUCER, options->kafka, error, sizeof(error));
	if (output.producer == NULL)
		errx(1, "%s", error);
	output.topic = rd_kafka_topic_new(output.producer, options->topic, NULL);
	if (output.topic == NULL)
		errx(1, "could not open the topic: %s", rd_kafka_err2str(rd_kafka_last_error()));
	return output;
}

static void
produce(const Output *output, const Event *event, char *message, size_t length)
{
	char key[MAX_KEY_SIZE];
	size_t key_length = output->options->keyed ? format_key(output->options, event, key) : 0;
	rd_kafka_headers_t *headers = format_headers(output->options, event);

	for (;;)
	{
		rd_kafka_resp_err_t error = rd_kafka_producev(
			output->producer, RD_KAFKA_V_RKT(output->topic), RD_KAFKA_V_VALUE(message, length),
			RD_KAFKA_V_KEY(key_length ? key : NULL, key_length), RD_KAFKA_V_HEADERS(headers),
			RD_KAFKA_V_TIMESTAMP(event->at_ms), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
			RD_KAFKA_V_END);

		if (!error)
			return;
		if (error != RD_KAFKA_RESP_ERR__QUEUE_FULL)
			errx(1, "could not produce: %s", rd_kafka_err2str(error));
		rd_kafka_poll(output->producer, 5);
	}
}

static void
send_message(const Output *output, const Event *event, char *message, size_t length)
{
	if (output->producer)
		produce(output, event, message, length);
	else if (puts(message) == EOF)
		err(1, "could not write");
}

/* Shows what is buffered, or reports failed deliveries. */
static void
serve_output(const Output *output)
{
	if (output->producer)
		rd_kafka_poll(output->producer, 0);
	else if (fflush(stdout) == EOF)
		err(1, "could not write");
}

static void
close_output(const Output *output)
{
	serve_output(output);
	if (output->producer == NULL)
		return;
	while (rd_kafka_outq_len(output->producer) > 0)
		rd_kafka_flush(output->producer, 100);
	rd_kafka_topic_destroy(output->topic);
	rd_kafka_destroy(output->producer);
}

/* Sleeps for a millisecond or more, if at all, so that high rates cost few system calls. */
static void
wait_until(const Output *output, double due)
{
	double early;

	while ((early = due - seconds_by(CLOCK_MONOTONIC)) > 0.001)
	{
		serve_output(output);
		usleep((useconds_t) (early < 0.5 ? early * 1e6 : 5e5));
	}
}

static int64_t
time_of(const Options *options, uint64_t sent)
{
	double at = options->span > 0
	                ? options->start + options->span * (double) sent / (double) options->events
	                : seconds_by(CLOCK_REALTIME);

	return (int64_t) (at * 1000);
}

static void
simulate(const Options *options)
{
	Traffic *traffic = traffic_create(options);
	Output output = open_output(options);
	char *message = malloc(MAX_UNPADDED_SIZE + options->size);
	double began = seconds_by(CLOCK_MONOTONIC);
	uint64_t redeliveries = 0;
	uint64_t bytes = 0;

	if (message == NULL)
		err(1, "could not hold a message");
	for (uint64_t sent = 0; options->events == 0 || sent < options->events; sent++)
	{
		Event event;
		size_t length;

		if (options->rate > 0)
			wait_until(&output, began + (double) sent / options->rate);
		event = traffic_next(traffic, time_of(options, sent));
		length = format_event(options, &event, message);
		send_message(&output, &event, message, length);
		redeliveries += event.redelivered;
		bytes += length;
	}
	close_output(&output);
	fprintf(stderr, "%" PRIu64 " messages, %" PRIu64 " redeliveries, %" PRIu64 " bytes\n",
	        options->events, redeliveries, bytes);
	free(message);
	traffic_free(traffic);
}

int
main(int argc, char **argv)
{
	Options options = parse_options(argc, argv);

	if (options.print_mapping)
		puts(format_mapping(&options));
	else
		simulate(&options);
	return 0;
}
