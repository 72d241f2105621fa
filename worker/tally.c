/* Gathers a batch's totals, and appends them to the stored windows. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/base/arrays.h"
#include "common/storage/tree.h"
#include "worker/upkeep.h"
#include "worker/ids.h"
#include "worker/pipeline.h"
#include "worker/publish/scoreboard.h"
#include "worker/tally.h"
#include "worker/worker.h"

#define MAX_BUCKETS 1000
#define MAX_BATCH_BYTES ((Size) 192 * 1024 * 1024)

/* Recent buckets, by half hour: finding a time's window takes the time zone database. */
#define CACHED_BUCKETS 1024
#define CACHE_STEP (USECS_PER_HOUR / 2)

static MemoryContext batch_context;
static List *buckets;
static Bucket *cache[CACHED_BUCKETS];
static TimestampTz hourly_from;

static inline bool
holds(const Bucket *bucket, TimestampTz at)
{
	return at >= bucket->span.start && at < bucket->span.end;
}

static Bucket *
add_bucket(TimestampTz at)
{
	if (batch_context == NULL)
		batch_context =
			AllocSetContextCreate(TopMemoryContext, "ranking batch", ALLOCSET_DEFAULT_SIZES);
	if (buckets == NIL)
		hourly_from = board_retains_from(MyWorker->board, PERIOD_HOUR, clock_now());

	MemoryContext caller = MemoryContextSwitchTo(batch_context);
	Bucket *bucket = palloc0(sizeof(Bucket));

	bucket->span =
		window_at(MyWorker->board->zone, at >= hourly_from ? PERIOD_HOUR : PERIOD_DAY, at);
	if (at < hourly_from)
		bucket->span.end = Min(bucket->span.end, hourly_from);
	totals_init(&bucket->totals);
	buckets = lappend(buckets, bucket);
	MemoryContextSwitchTo(caller);
	return bucket;
}

static pg_noinline Bucket *
find_bucket(TimestampTz at)
{
	ListCell *cell;

	foreach (cell, buckets)
		if (holds(lfirst(cell), at))
			return lfirst(cell);
	return add_bucket(at);
}

Bucket *
tally_bucket(TimestampTz at)
{
	Bucket **cached = &cache[(uint64) at / CACHE_STEP % CACHED_BUCKETS];

	if (unlikely(*cached == NULL || !holds(*cached, at)))
		*cached = find_bucket(at);
	return *cached;
}

void
tally_remember(Bucket *bucket, Fingerprint fingerprint)
{
	array_reserve(batch_context, bucket->ids, bucket->id_capacity, bucket->id_count + 1);
	bucket->ids[bucket->id_count++] = fingerprint;
}

bool
tally_is_full(void)
{
	return buckets != NIL && (list_length(buckets) >= MAX_BUCKETS ||
	                          MemoryContextMemAllocated(batch_context, false) >= MAX_BATCH_BYTES);
}

static void
append_chunk(Window window, Datum chunk, bool recorded, int64 sequence)
{
	query_write(
		"WITH stored AS ("
		"    INSERT INTO ranking._window AS w (board_id, period, start, day, revision, recorded)"
		"    VALUES ($1, $2, $3, $4, $5, $6)"
		"    ON CONFLICT (board_id, period, start) DO UPDATE"
		"    SET revision = $5, settled = false, recorded = w.recorded OR $6"
		"    RETURNING id)"
		" INSERT INTO ranking._chunk (window_id, node, entries) SELECT id, $7, $8 FROM stored",
		ARG_INT32(MyWorker->board->id), ARG_STRING(period_name(window.period)),
		ARG_TIME(window.start),
		ARG(DATEOID, DateADTGetDatum(window_date(MyWorker->board->zone, window))),
		ARG_INT64(sequence), ARG_BOOL(recorded), ARG_INT32(TREE_ROOT), ARG(BYTEAOID, chunk));
	upkeep_note_append(VARSIZE(DatumGetPointer(chunk)));
}

/* A chunk is a difference, so the same one serves the hour and its day. */
static void
save_bucket(const Bucket *bucket, int64 sequence)
{
	Window windows[] = {window_at(MyWorker->board->zone, PERIOD_DAY, bucket->span.start),
	                    bucket->span};
	int window_count = bucket->span.period == PERIOD_HOUR ? 2 : 1;
	Text chunk = totals_pack(&bucket->totals);
	Datum stored = bytes_to_datum(chunk);

	for (int i = 0; i < window_count; i++)
		append_chunk(windows[i], stored, bucket->recorded, sequence);
	ids_save(bucket->ids, bucket->id_count, windows[0].start);
	scoreboard_add(MyScoreboard, windows, window_count, chunk);
}

void
tally_save(int64 sequence)
{
	ListCell *cell;

	if (buckets == NIL)
		return;
	foreach (cell, buckets)
		if (((Bucket *) lfirst(cell))->totals.count > 0)
			save_bucket(lfirst(cell), sequence);

	buckets = NIL;
	memset(cache, 0, sizeof(cache));
	MemoryContextReset(batch_context);
}
