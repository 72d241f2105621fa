/* Keeps a tally's buckets, and hands their contents over. */
#include "postgres.h"

#include "worker/count/tally.h"

/* A shuffled backfill has a bucket for every hour that is kept, and must not be committed at each.
 */
#define MAX_BUCKETS 10000

/*
 * Committing takes several bytes for each byte of sightings. Events from all over a backfill gain
 * little from a large batch, so theirs are weighed more heavily still.
 */
#define SIGHTING_WEIGHT 3
#define SCATTERED_SIGHTING_WEIGHT 16
#define SCATTERED_BUCKETS 100

static Period
unit_for(const Tally *tally, TimestampTz at)
{
	return at >= tally->minutes_from  ? PERIOD_5M
	       : at >= tally->hourly_from ? PERIOD_HOUR
	                                  : PERIOD_DAY;
}

static Bucket *
add_bucket(Tally *tally, uint32 place, TimestampTz at)
{
	Bucket *bucket = heap_alloc(sizeof(Bucket));
	Period unit = unit_for(tally, at);

	bucket->span = window_at(tally->board->zone, unit, at);
	if (unit != PERIOD_5M)
		bucket->span.end = Min(bucket->span.end, tally->minutes_from);
	if (unit == PERIOD_DAY)
		bucket->span.end = Min(bucket->span.end, tally->hourly_from);
	items_init_in(&bucket->plain_lines, HEAP, sizeof(int64));
	items_init_in(&bucket->totals, HEAP, sizeof(Total));
	array_reserve(HEAP, tally->buckets, tally->capacity, tally->count + 1);
	memmove(&tally->buckets[place + 1], &tally->buckets[place],
	        (tally->count++ - place) * sizeof(Bucket *));
	tally->buckets[place] = bucket;
	return bucket;
}

Bucket *
tally_find_bucket(Tally *tally, TimestampTz at)
{
	Period unit = unit_for(tally, at);
	uint32 after = 0; /* becomes the place of the first bucket that begins after the time */

	for (uint32 end = tally->count; after < end;)
	{
		uint32 middle = (after + end) / 2;
		const Window *span = &tally->buckets[middle]->span;

		if (span->period != unit ? span->period < unit : span->start <= at)
			after = middle + 1;
		else
			end = middle;
	}

	Bucket *found = after > 0 ? tally->buckets[after - 1] : NULL;

	return found != NULL && found->span.period == unit && at < found->span.end
	           ? found
	           : add_bucket(tally, after, at);
}

void
tally_set_units(Tally *tally, TimestampTz hourly_from, TimestampTz minutes_from)
{
	if (minutes_from != tally->minutes_from)
		memset(tally->cache, 0, sizeof(tally->cache));
	tally->hourly_from = hourly_from;
	tally->minutes_from = minutes_from;
}

bool
tally_is_full(const Tally *tally, Size max_bytes)
{
	Size weight = tally->count < SCATTERED_BUCKETS ? SIGHTING_WEIGHT : SCATTERED_SIGHTING_WEIGHT;
	Size bytes = 0;

	for (uint32 i = 0; i < tally->count; i++)
	{
		const Bucket *bucket = tally->buckets[i];

		bytes += items_bytes(&bucket->plain_lines) + items_bytes(&bucket->totals);
		bytes +=
			bucket->chunk.length + bucket->ids.length + weight * bucket->sightings.packed.length;
		bytes += breakdown_tally_bytes(&bucket->by_combination) + bucket->breakdown.length;
	}
	return tally->count >= MAX_BUCKETS || bytes >= max_bytes;
}

/* The table's tags are places among the board's signals. */
static void
pack_plain_lines(const Board *board, const ItemTable *lines, ByteBuffer *chunk)
{
	for (uint32 i = 0; i < lines->count; i++)
	{
		const Signal *signal = &board->signals[items_key(lines, i)->tag];
		Total total = signal_plain_total(signal, *(int64 *) items_value(lines, i));

		chunk_append(chunk, &(ChunkEntry){items_text(lines, i), signal->id, total});
	}
}

static bool
is_well_used(const ItemTable *table)
{
	return table->count > table->capacity / 8;
}

void
tally_pack(Tally *tally)
{
	for (uint32 i = 0; i < tally->count; i++)
	{
		Bucket *bucket = tally->buckets[i];

		breakdown_tally_pack(&bucket->by_combination, &bucket->breakdown);
		if (bucket->plain_lines.count + bucket->totals.count == 0)
			continue;
		bucket->was_filled |= is_well_used(bucket->plain_lines.capacity > bucket->totals.capacity
		                                       ? &bucket->plain_lines
		                                       : &bucket->totals);
		pack_plain_lines(tally->board, &bucket->plain_lines, &bucket->chunk);
		totals_append(&bucket->totals, &bucket->chunk);
		items_clear(&bucket->plain_lines);
		items_clear(&bucket->totals);
	}
}

static void
free_bucket(Bucket *bucket)
{
	items_free(&bucket->plain_lines);
	items_free(&bucket->totals);
	heap_free(bucket->chunk.data);
	breakdown_tally_free(&bucket->by_combination);
	heap_free(bucket->breakdown.data);
	heap_free(bucket->ids.data);
	heap_free(bucket->sightings.packed.data);
	heap_free(bucket);
}

static WindowCounts *
take_counts(Bucket *bucket)
{
	WindowCounts *counts = palloc(sizeof(WindowCounts));

	*counts = (WindowCounts){.unit = bucket->span.period,
	                         .start = bucket->span.start,
	                         .recorded = bucket->recorded,
	                         .chunk = buffer_text(&bucket->chunk),
	                         .ids = buffer_text(&bucket->ids),
	                         .breakdown = buffer_text(&bucket->breakdown),
	                         .sightings = buffer_text(&bucket->sightings.packed)};
	*bucket = (Bucket){
		.span = bucket->span, .plain_lines = bucket->plain_lines, .totals = bucket->totals};
	return counts;
}

/* A busy bucket's tables are kept for the next batch, which saves growing them again. */
static bool
is_busy(const Tally *tally, const Bucket *bucket, uint32 kept)
{
	return bucket->was_filled && bucket->span.period != PERIOD_DAY &&
	       bucket->span.start >= tally->hourly_from && kept < 2;
}

List *
tally_take(Tally *tally)
{
	List *windows = NIL;
	uint32 kept = 0;

	tally_pack(tally);
	for (uint32 i = 0; i < tally->count; i++)
	{
		Bucket *bucket = tally->buckets[i];
		bool keep = is_busy(tally, bucket, kept);

		/* A reversal that counts in its order's windows leaves no totals in its own. */
		if (bucket->ids.length > 0 || bucket->recorded)
			totals_append(&bucket->totals, &bucket->chunk);
		if (bucket->chunk.length > 0)
			windows = lappend(windows, take_counts(bucket));
		if (keep)
			tally->buckets[kept++] = bucket;
		else
			free_bucket(bucket);
	}
	tally->count = kept;
	memset(tally->cache, 0, sizeof(tally->cache));
	return windows;
}

void
tally_free(Tally *tally)
{
	for (uint32 i = 0; i < tally->count; i++)
		free_bucket(tally->buckets[i]);
	heap_free(tally->buckets);
	*tally = (Tally){tally->board, tally->hourly_from, tally->minutes_from};
}
