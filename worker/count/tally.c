/* Keeps a tally's buckets, and hands their contents over. */
#include "postgres.h"

#include "worker/count/tally.h"

#define MAX_BUCKETS 1000

static Period
unit_for(const Tally *tally, TimestampTz at)
{
	return at >= tally->minutes_from  ? PERIOD_5M
	       : at >= tally->hourly_from ? PERIOD_HOUR
	                                  : PERIOD_DAY;
}

static Bucket *
add_bucket(Tally *tally, TimestampTz at)
{
	Bucket *bucket = heap_alloc(sizeof(Bucket));
	Period unit = unit_for(tally, at);

	bucket->span = window_at(tally->board->zone, unit, at);
	if (unit != PERIOD_5M)
		bucket->span.end = Min(bucket->span.end, tally->minutes_from);
	if (unit == PERIOD_DAY)
		bucket->span.end = Min(bucket->span.end, tally->hourly_from);
	items_init_in(&bucket->totals, HEAP, sizeof(Total));
	array_reserve(HEAP, tally->buckets, tally->capacity, tally->count + 1);
	tally->buckets[tally->count++] = bucket;
	return bucket;
}

Bucket *
tally_find_bucket(Tally *tally, TimestampTz at)
{
	for (uint32 i = 0; i < tally->count; i++)
	{
		Window span = tally->buckets[i]->span;

		if (at >= span.start && at < span.end && span.period == unit_for(tally, at))
			return tally->buckets[i];
	}
	return add_bucket(tally, at);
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
	Size bytes = 0;

	for (uint32 i = 0; i < tally->count; i++)
	{
		const Bucket *bucket = tally->buckets[i];

		bytes += items_bytes(&bucket->totals) + bucket->chunk.length + bucket->ids.length;
	}
	return tally->count >= MAX_BUCKETS || bytes >= max_bytes;
}

void
tally_pack(Tally *tally)
{
	for (uint32 i = 0; i < tally->count; i++)
	{
		Bucket *bucket = tally->buckets[i];

		if (bucket->totals.count == 0)
			continue;
		bucket->was_filled |= bucket->totals.count > bucket->totals.capacity / 8;
		totals_append(&bucket->totals, &bucket->chunk);
		items_clear(&bucket->totals);
	}
}

static void
free_bucket(Bucket *bucket)
{
	items_free(&bucket->totals);
	heap_free(bucket->chunk.data);
	heap_free(bucket->ids.data);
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
	                         .ids = buffer_text(&bucket->ids)};
	*bucket = (Bucket){.span = bucket->span, .totals = bucket->totals};
	return counts;
}

/* A busy hour's table is kept for the next batch, which saves growing it again. */
static bool
is_busy(const Tally *tally, const Bucket *bucket, uint32 kept)
{
	return bucket->was_filled && bucket->span.start >= tally->hourly_from && kept < 2;
}

List *
tally_take(Tally *tally, List *windows)
{
	uint32 kept = 0;

	tally_pack(tally);
	for (uint32 i = 0; i < tally->count; i++)
	{
		Bucket *bucket = tally->buckets[i];
		bool keep = bucket->span.period != PERIOD_DAY && is_busy(tally, bucket, kept);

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
