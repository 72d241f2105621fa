/* Draws seeded events: Zipf popularity that shifts, surges, reversals and redeliveries. */
#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "bench/simulator/traffic.h"

#define BOTS 3
#define REMEMBERED 1024

/* A change of fashion swaps one of the leaders with one of the contenders. */
#define LEADERS 20
#define CONTENDERS 500

/* Another item begins to surge every 20 minutes, peaks after an hour and fades for an hour. */
#define SURGE_EVERY_MS (20 * 60 * 1000)
#define SURGE_RISE_MS (60 * 60 * 1000)

typedef struct Recent
{
	uint64_t count;
	Event events[REMEMBERED];
} Recent;

struct Traffic
{
	const Options *options;
	uint64_t random;
	uint64_t drawn;
	int64_t at_ms; /* the time of the event that is being drawn */
	double first_area;
	double last_area;
	Recent views;
	Recent likes;
	Recent orders;
	Recent with_ids;
	uint32_t by_popularity[];
};

uint64_t
scramble(uint64_t x)
{
	x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
	x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
	return x ^ (x >> 31);
}

static double
random_share(Traffic *traffic)
{
	traffic->random += 0x9e3779b97f4a7c15;
	return (double) (scramble(traffic->random) >> 11) * 0x1p-53;
}

static uint32_t
random_below(Traffic *traffic, double limit)
{
	return (uint32_t) (random_share(traffic) * limit);
}

/* The integral of x^-s. */
static double
area_to(double x, double s)
{
	return s == 1 ? log(x) : pow(x, 1 - s) / (1 - s);
}

static double
area_inverse(double area, double s)
{
	return s == 1 ? exp(area) : pow(area * (1 - s), 1 / (1 - s));
}

/* Rejection-inversion: exactly Zipf, with no table of probabilities. */
static uint32_t
random_item(Traffic *traffic)
{
	double s = traffic->options->zipf;
	double width = traffic->last_area - traffic->first_area;

	for (;;)
	{
		double area = traffic->first_area + random_share(traffic) * width;
		double place = fmax(1, fmin(round(area_inverse(area, s)), traffic->options->items));

		if (area >= area_to(place + 0.5, s) - pow(place, -s))
			return traffic->by_popularity[(uint32_t) place - 1];
	}
}

/* The choice goes by the time, so a run in the present carries on the surges of one in the past. */
static uint32_t
surging_item(Traffic *traffic)
{
	uint32_t rise = random_below(traffic, SURGE_RISE_MS);
	uint32_t age = rise + random_below(traffic, SURGE_RISE_MS);
	uint64_t surge = (uint64_t) (traffic->at_ms - age) / SURGE_EVERY_MS;

	return 1 + (uint32_t) (scramble(surge ^ scramble(traffic->options->seed)) %
	                       traffic->options->items);
}

static uint32_t
draw_item(Traffic *traffic)
{
	double surges = traffic->options->surges;

	return surges > 0 && random_share(traffic) < surges ? surging_item(traffic)
	                                                    : random_item(traffic);
}

static void
change_fashion(Traffic *traffic)
{
	uint32_t *items = traffic->by_popularity;
	uint32_t leader = random_below(traffic, fmin(LEADERS, traffic->options->items));
	uint32_t contender = random_below(traffic, fmin(CONTENDERS, traffic->options->items));
	uint32_t item = items[leader];

	items[leader] = items[contender];
	items[contender] = item;
}

static void
remember(Recent *recent, const Event *event)
{
	recent->events[recent->count++ % REMEMBERED] = *event;
}

static Event
recall(Traffic *traffic, const Recent *recent)
{
	return recent->events[random_below(traffic, fmin((double) recent->count, REMEMBERED))];
}

static Event
draw_action(Traffic *traffic, EventType type)
{
	Event event = {
		.type = type, .user = random_below(traffic, traffic->options->users), .line_count = 1};

	if (type == ORDER)
	{
		event.order = scramble(traffic->drawn ^ scramble(traffic->options->seed));
		event.line_count += (int) random_below(traffic, MAX_LINES);
	}
	for (int i = 0; i < event.line_count; i++)
	{
		Line *line = &event.lines[i];

		line->item = draw_item(traffic);
		if (type == ORDER)
		{
			line->price = 900 + 1000 * (uint32_t) (scramble(line->item) % 100);
			line->quantity = 1 + random_below(traffic, 3);
		}
	}
	if (type != VIEW)
		remember(type == LIKE ? &traffic->likes : &traffic->orders, &event);
	return event;
}

static Event
draw_reversal(Traffic *traffic, EventType type, const Recent *originals)
{
	Event event;

	if (originals->count == 0)
		return draw_action(traffic, VIEW);
	event = recall(traffic, originals);
	event.type = type;
	return event;
}

/* Bots are numbered after the shoppers, and push items that few shoppers want. */
static Event
draw_view(Traffic *traffic)
{
	const Options *options = traffic->options;
	Event event;

	if (options->bots > 0 && random_share(traffic) < options->bots)
	{
		uint32_t bot = random_below(traffic, BOTS);
		uint32_t item = traffic->by_popularity[options->items - 1 - bot % options->items];

		return (Event){
			.type = VIEW, .user = options->users + bot, .line_count = 1, .lines = {{item}}};
	}
	if (options->returning == 0)
		return draw_action(traffic, VIEW);
	if (traffic->views.count > 0 && random_share(traffic) < options->returning)
		return recall(traffic, &traffic->views);
	event = draw_action(traffic, VIEW);
	remember(&traffic->views, &event);
	return event;
}

static Event
draw_event(Traffic *traffic)
{
	uint32_t percent = random_below(traffic, 100);

	if (percent < 80)
		return draw_view(traffic);
	if (percent < 88)
		return draw_action(traffic, LIKE);
	if (percent < 90)
		return draw_reversal(traffic, UNLIKE, &traffic->likes);
	if (percent < 99)
		return draw_action(traffic, ORDER);
	return draw_reversal(traffic, CANCEL, &traffic->orders);
}

Event
traffic_next(Traffic *traffic, int64_t at_ms)
{
	const Options *options = traffic->options;
	Event event;

	if (random_share(traffic) < options->redeliveries && traffic->with_ids.count > 0)
	{
		event = recall(traffic, &traffic->with_ids);
		event.redelivered = true;
		return event;
	}

	if (options->shuffled)
		at_ms = (int64_t) (1000 * (options->start + options->span * random_share(traffic)));
	traffic->drawn++;
	traffic->at_ms = at_ms;
	if (options->trend_every && traffic->drawn % options->trend_every == 0)
		change_fashion(traffic);

	event = draw_event(traffic);
	event.at_ms = at_ms;
	event.has_id = random_share(traffic) < options->ids;
	if (event.has_id)
	{
		/* Looks random, yet differs for every seed and event. */
		event.id[0] = scramble(traffic->drawn);
		event.id[1] = scramble(event.id[0] ^ options->seed);
		remember(&traffic->with_ids, &event);
	}
	return event;
}

Traffic *
traffic_create(const Options *options)
{
	Traffic *traffic = calloc(1, sizeof(Traffic) + options->items * sizeof(uint32_t));

	if (traffic == NULL)
		err(1, "could not hold %u items", options->items);
	traffic->options = options;
	traffic->random = scramble(options->seed);
	traffic->first_area = area_to(1.5, options->zipf) - 1;
	traffic->last_area = area_to(options->items + 0.5, options->zipf);
	for (uint32_t i = 0; i < options->items; i++)
	{
		uint32_t other = random_below(traffic, i + 1);

		traffic->by_popularity[i] = traffic->by_popularity[other];
		traffic->by_popularity[other] = i + 1;
	}
	return traffic;
}

void
traffic_free(Traffic *traffic)
{
	free(traffic);
}
