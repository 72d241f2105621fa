/* Events as JSON. */
#ifndef SIMULATOR_FORMAT_H
#define SIMULATOR_FORMAT_H

#include "bench/simulator/traffic.h"

#define MAX_UNPADDED_SIZE 2048
#define MAX_KEY_SIZE 40

/* `buffer` holds MAX_UNPADDED_SIZE + options->size bytes. Returns the message's length. */
extern size_t format_event(const Options *options, const Event *event, char *buffer);

/* Writes the first item, as the message has it, in MAX_KEY_SIZE bytes. Returns its length. */
extern size_t format_key(const Options *options, const Event *event, char *buffer);

/* The record's headers, which the caller owns, or NULL if the format has none. */
extern rd_kafka_headers_t *format_headers(const Options *options, const Event *event);

/* What add_source needs to read these messages. */
extern const char *format_mapping(const Options *options);

#endif
