/* The attributes of simulated events: 50 countries, 10 age bands and 2 platforms. */
#ifndef SIMULATOR_ATTRIBUTES_H
#define SIMULATOR_ATTRIBUTES_H

#include "bench/simulator/traffic.h"

/* Writes them as members of a JSON object, each after a comma, and returns the end. */
extern char *write_attributes(char *out, const Event *event);

#endif
