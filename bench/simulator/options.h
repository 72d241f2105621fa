/* The simulator's command line. */
#ifndef SIMULATOR_OPTIONS_H
#define SIMULATOR_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include <librdkafka/rdkafka.h>

typedef enum Format
{
	FORMAT_DEFAULT,
	FORMAT_ENVELOPE,
	FORMAT_SHOP,
	FORMAT_AVRO,
	FORMAT_PROTOBUF
} Format;

typedef struct Options
{
	uint64_t events;
	uint64_t seed;
	uint32_t items;
	double zipf;
	uint64_t trend_every;
	double surges;
	uint32_t users;
	double returning;
	double bots;
	bool shuffled;
	double ids;
	double redeliveries;
	size_t size;
	double rate;
	double start;
	double span;
	Format format;
	bool attributes;
	bool order_ids;
	bool keyed;
	bool print_mapping;
	const char *topic; /* NULL for standard output */
	rd_kafka_conf_t *kafka;
} Options;

/* Exits with a message if the command line is wrong. */
extern Options parse_options(int argc, char **argv);

#endif
