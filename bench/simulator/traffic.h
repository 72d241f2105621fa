/* What the simulated shoppers do. */
#ifndef SIMULATOR_TRAFFIC_H
#define SIMULATOR_TRAFFIC_H

#include "bench/simulator/options.h"

#define MAX_LINES 4

typedef enum EventType
{
	VIEW,
	LIKE,
	UNLIKE,
	ORDER,
	CANCEL
} EventType;

typedef struct Line
{
	uint32_t item;
	uint32_t price; /* 0 unless the event is an order or a cancellation */
	uint32_t quantity;
} Line;

typedef struct Event
{
	EventType type;
	bool has_id;
	bool redelivered;
	uint64_t id[2];
	uint64_t order; /* 0 unless the event is an order or a cancellation */
	int64_t at_ms;
	uint32_t user;
	int line_count;
	Line lines[MAX_LINES];
} Event;

typedef struct Traffic Traffic;

/* SplitMix64's finaliser: each number gives a different one, which looks random. */
extern uint64_t scramble(uint64_t x);

extern Traffic *traffic_create(const Options *options);
extern Event traffic_next(Traffic *traffic, int64_t at_ms);
extern void traffic_free(Traffic *traffic);

#endif
