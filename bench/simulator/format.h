/* Events as JSON. */
#ifndef SIMULATOR_FORMAT_H
#define SIMULATOR_FORMAT_H

#include "bench/simulator/traffic.h"

#define MAX_UNPADDED_SIZE 1024

/* `buffer` holds MAX_UNPADDED_SIZE + options->size bytes. Returns the message's length. */
extern size_t format_event(const Options *options, const Event *event, char *buffer);

/* What add_source needs to read these messages. */
extern const char *format_mapping(const Options *options);

#endif
