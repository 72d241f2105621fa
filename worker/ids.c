/* The log of counted ids. A row, in format version 1, is a version byte and then fingerprints. */
#include "postgres.h"

#include "common/base/clock.h"
#include "worker/commit.h"
#include "worker/ids.h"
#include "worker/kafka/consumer.h"
#include "worker/worker.h"

#define IDS_VERSION 1
#define IDS_A_STEP 250000
#define PREFETCH_DISTANCE 16

/* A row is copied several times on its way to the table, and a small one stays in the cache. */
#define IDS_A_ROW 8000

static int64 last_loaded;
static int64 last_forgotten;

/* What is known of the oldest row, which is enough to tell when to look at it. */
static TimestampTz oldest_counted_at = DT_NOBEGIN;
static int64 oldest_count;

static Fingerprint
fingerprint_at(Text packed, int index)
{
	Fingerprint fingerprint;

	memcpy(&fingerprint, packed.data + 1 + index * sizeof(Fingerprint), sizeof(Fingerprint));
	return fingerprint;
}

/* Adds a row's fingerprints to the set, or removes them. Returns how many it has. */
static int
apply_row(Datum row, bool remember)
{
	Text packed = bytes_from_datum(row);
	int count = packed.length / (int) sizeof(Fingerprint);

	if (packed.length % sizeof(Fingerprint) != 1 || packed.data[0] != IDS_VERSION)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("stored event ids are damaged or of an unknown format version"));

	for (int i = 0; i < count; i++)
	{
		if (i + PREFETCH_DISTANCE < count)
			fingerprints_prefetch(fingerprint_at(packed, i + PREFETCH_DISTANCE));
		if (remember)
			fingerprints_add(fingerprint_at(packed, i));
		else
			fingerprints_remove(fingerprint_at(packed, i));
	}
	return count;
}

static Rows
rows_after(int64 id)
{
	return query_write("SELECT id, fingerprints, counted_at, octet_length(fingerprints) / 12"
	                   "  FROM ranking._event_ids WHERE board_id = $1 AND id > $2"
	                   " ORDER BY id LIMIT 5000",
	                   ARG_INT32(MyWorker->board->id), ARG_INT64(id));
}

bool
ids_load_some(void)
{
	Rows rows = rows_after(last_loaded);
	int loaded = 0;

	for (int64 i = 0; i < rows.count && loaded < IDS_A_STEP; i++)
	{
		last_loaded = rows_int64(rows, i, 0);
		loaded += apply_row(rows_datum(rows, i, 1), true);
	}
	return rows.count == 0;
}

static void
save_row(const Fingerprint *ids, uint32 count, TimestampTz day_start, TimestampTz now)
{
	Size bytes = VARHDRSZ + 1 + count * sizeof(Fingerprint);
	bytea *row = palloc(bytes);

	SET_VARSIZE(row, bytes);
	VARDATA(row)[0] = IDS_VERSION;
	memcpy(VARDATA(row) + 1, ids, count * sizeof(Fingerprint));
	query_write("INSERT INTO ranking._event_ids (board_id, day_start, counted_at, fingerprints)"
	            " VALUES ($1, $2, $3, $4)",
	            ARG_INT32(MyWorker->board->id), ARG_TIME(day_start), ARG_TIME(now),
	            ARG(BYTEAOID, PointerGetDatum(row)));
	pfree(row);
	oldest_counted_at = Min(oldest_counted_at, now);
}

void
ids_save(const Fingerprint *ids, uint32 count, TimestampTz day_start)
{
	TimestampTz now = clock_now();

	for (uint32 saved = 0; saved < count; saved += IDS_A_ROW)
		save_row(ids + saved, Min(count - saved, IDS_A_ROW), day_start, now);
}

/* A copy of an event may still be waiting in the inbox, or in a partition that is behind. */
static TimestampTz
horizon(void)
{
	if (commit_has_rows())
		return DT_NOBEGIN;
	return timestamp_minus(consumer_slowest_time(clock_now()), &MyWorker->board->id_retention);
}

static bool
oldest_is_due(int64 remembered, TimestampTz forget_before)
{
	return oldest_counted_at < forget_before ||
	       remembered - oldest_count >= MyWorker->board->id_limit;
}

bool
ids_are_due(void)
{
	return oldest_is_due(fingerprints_count(), horizon());
}

bool
ids_forget_some(void)
{
	Rows rows = rows_after(last_forgotten);
	TimestampTz forget_before = horizon();
	TimestampTz forgotten_until = DT_NOBEGIN;
	int64 first = last_forgotten;
	int64 forgotten = 0;

	oldest_counted_at = DT_NOEND;
	oldest_count = 0;
	for (int64 i = 0; i < rows.count; i++)
	{
		oldest_counted_at = rows_time(rows, i, 2);
		oldest_count = rows_int32(rows, i, 3);
		if (forgotten >= IDS_A_STEP || !oldest_is_due(fingerprints_count(), forget_before))
			break;
		forgotten += apply_row(rows_datum(rows, i, 1), false);
		forgotten_until = oldest_counted_at;
		last_forgotten = rows_int64(rows, i, 0);
	}
	if (last_forgotten == first)
		return false;

	query_write("DELETE FROM ranking._event_ids WHERE board_id = $1 AND id > $2 AND id <= $3",
	            ARG_INT32(MyWorker->board->id), ARG_INT64(first), ARG_INT64(last_forgotten));
	query_write("UPDATE ranking._progress SET remembered_ids = $2, id_horizon = $3"
	            " WHERE board_id = $1",
	            ARG_INT32(MyWorker->board->id), ARG_INT64(fingerprints_count()),
	            ARG_TIME(forgotten_until));
	return ids_are_due();
}
