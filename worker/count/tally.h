/* The totals and ids that one thread has counted since the last commit, by stored window. */
#ifndef RANKING_TALLY_H
#define RANKING_TALLY_H

#include "common/scoring/breakdown.h"
#include "common/storage/batch.h"
#include "worker/count/sighting.h"

/* Recent buckets are cached by time, since finding a time's window is slow. */
#define CACHED_BUCKETS 2048
#define BUCKET_CACHE_STEP (STEP_MINUTES * USECS_PER_MINUTE)

typedef struct Bucket
{
	Window span; /* five minutes, an hour or a day; it ends where a shorter unit takes over */

	/* Most lines are plain, and only their number is kept, as an int64. The others have a Total. */
	ItemTable plain_lines;
	ItemTable totals;
	ByteBuffer chunk; /* the totals that have been packed already */
	BreakdownTally by_combination;
	ByteBuffer breakdown; /* what has been packed of that */
	ByteBuffer ids;
	SightingBuffer sightings;
	bool recorded;
	bool was_filled; /* its table has been put to good use since the last commit */
} Bucket;

/* Set the board, zero the rest, and call tally_set_units. */
typedef struct Tally
{
	const Board *board;
	TimestampTz hourly_from;  /* earlier events count in their day alone */
	TimestampTz minutes_from; /* earlier events have no five-minute totals */
	Bucket **buckets;         /* in order of unit and start */
	uint32 count;
	uint32 capacity;
	Bucket *cache[CACHED_BUCKETS];
} Tally;

extern void tally_set_units(Tally *tally, TimestampTz hourly_from, TimestampTz minutes_from);
/* The total of so many of a signal's lines, each of which is one unit with no price. */
static inline Total
signal_plain_total(const Signal *signal, int64 lines)
{
	Total total = plain_total(lines);

	total.people = signal->keeps_people ? lines : 0;
	return total;
}

extern Bucket *tally_find_bucket(Tally *tally, TimestampTz at);

/* The bucket for an event's time, which lasts until the next tally_take. */
static inline Bucket *
tally_bucket(Tally *tally, TimestampTz at)
{
	Bucket **cached = &tally->cache[(uint64) at / BUCKET_CACHE_STEP % CACHED_BUCKETS];

	if (unlikely(*cached == NULL || at < (*cached)->span.start || at >= (*cached)->span.end))
		*cached = tally_find_bucket(tally, at);
	return *cached;
}

/* Whether it holds so much that it should be committed before any more is counted. */
extern bool tally_is_full(const Tally *tally, Size max_bytes);

/* Packs the totals so far, which leaves less for tally_take to do. */
extern void tally_pack(Tally *tally);

/* On the main thread: empties the tally into WindowCounts, whose texts are for heap_free. */
extern List *tally_take(Tally *tally);

/* Frees all that it holds. It is then empty, and may be used again. */
extern void tally_free(Tally *tally);

#endif
