/* The default format's events as Avro and Protobuf, by the schemas in bench/formats.py. */
#ifndef SIMULATOR_BINARY_H
#define SIMULATOR_BINARY_H

#include "bench/simulator/traffic.h"

/* These write Confluent's prefix, with the ids 1 and 2, and return the end of the message. */
extern char *write_avro(char *out, const Event *event, const char *type);
extern char *write_protobuf(char *out, const Event *event, const char *type);

#endif
