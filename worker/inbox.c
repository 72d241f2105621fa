/*
 * Drains ranking._inbox.
 *
 * Deleted rows stay in the index until a vacuum, so each search starts from a floor. That can't
 * simply follow the rows, since a transaction may commit a low id late. It rises to an id only
 * once all who were writing to the table when that id was the newest have ended.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "worker/inbox.h"
#include "worker/rejects.h"
#include "worker/worker.h"

#define BATCH_MESSAGES 20000
#define BATCH_BYTES (4 * 1024 * 1024)

enum
{
	COLUMN_RECORD_TIME,
	COLUMN_PAYLOAD,
	COLUMN_SOURCE,
	COLUMN_PARTITION,
	COLUMN_OFFSET,
	COLUMN_KEY,
	COLUMN_HEADERS,
	COLUMN_ONLY_EVENTS,
	COLUMN_COUNTS_FROM,
	COLUMN_COUNTS_UNTIL,
	COLUMN_REJECTIONS
};

static int64 floor_id = 1; /* this board has no message below it, and never will */
static int64 noted_id;
static VirtualTransactionId *noted_writers; /* who may yet commit ids up to noted_id */

static int64
last_drawn_id(void)
{
	Oid sequence = extension_table("_inbox_id_seq");

	return rows_int64(query_read("SELECT pg_sequence_last_value($1)",
	                             ARG(REGCLASSOID, ObjectIdGetDatum(sequence))),
	                  0, 0);
}

static bool
noted_writers_have_ended(void)
{
	for (VirtualTransactionId *writer = noted_writers;
	     writer != NULL && VirtualTransactionIdIsValid(*writer); writer++)
		if (!VirtualXactLock(*writer, false))
			return false;
	return true;
}

static void
note_writers(int64 newest)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	LOCKTAG table;

	if (noted_writers != NULL)
		pfree(noted_writers);
	SET_LOCKTAG_RELATION(table, MyDatabaseId, extension_table("_inbox"));
	noted_writers = GetLockConflicts(&table, ShareLock, NULL);
	noted_id = newest;
	MemoryContextSwitchTo(caller);
}

/* The id up to which no more rows can appear after this call, or 0 if there is no news of that. */
static int64
settled_id(int64 newest)
{
	int64 earlier = noted_id;

	if (!noted_writers_have_ended())
		return 0;
	if (newest != noted_id)
		note_writers(newest);
	return noted_writers_have_ended() ? noted_id : earlier;
}

static Text
bytes_at(Rows rows, int64 row, int column)
{
	return rows_null(rows, row, column) ? (Text){0}
	                                    : bytes_from_datum(rows_datum(rows, row, column));
}

static TimestampTz
time_at(Rows rows, int64 row, int column, TimestampTz otherwise)
{
	return rows_null(rows, row, column) ? otherwise : rows_time(rows, row, column);
}

static int
get_headers(void *array, const Header **headers)
{
	Datum *parts;
	bool *nulls;
	int count;

	deconstruct_array(array, BYTEAOID, -1, false, TYPALIGN_INT, &parts, &nulls, &count);

	Header *all = palloc0(count / 2 * sizeof(Header));

	for (int i = 0; i + 1 < count; i += 2)
	{
		all[i / 2].name = bytes_from_datum(parts[i]);
		if (!nulls[i + 1])
			all[i / 2].value = bytes_from_datum(parts[i + 1]);
	}
	*headers = all;
	return count / 2;
}

static void
add_kafka_parts(Delivery *delivery, Rows rows, int64 row)
{
	delivery->partition = rows_int32(rows, row, COLUMN_PARTITION);
	delivery->offset = rows_int64(rows, row, COLUMN_OFFSET);
	delivery->message.key = bytes_at(rows, row, COLUMN_KEY);
	delivery->counts_from = time_at(rows, row, COLUMN_COUNTS_FROM, DT_NOBEGIN);
	delivery->counts_until = time_at(rows, row, COLUMN_COUNTS_UNTIL, DT_NOEND);
	if (!rows_null(rows, row, COLUMN_HEADERS))
	{
		delivery->message.get_headers = get_headers;
		delivery->message.context = DatumGetArrayTypeP(rows_datum(rows, row, COLUMN_HEADERS));
	}
	if (!rows_null(rows, row, COLUMN_ONLY_EVENTS))
	{
		ArrayType *positions = DatumGetArrayTypeP(rows_datum(rows, row, COLUMN_ONLY_EVENTS));

		delivery->only_events = (int32 *) ARR_DATA_PTR(positions);
		delivery->only_event_count = ArrayGetNItems(ARR_NDIM(positions), ARR_DIMS(positions));
	}
}

static void
deliver(Rows rows, int64 row)
{
	Source dropped = {.id = rows_int32(rows, row, COLUMN_SOURCE)};
	Delivery delivery = {.source = source_with_id(dropped.id),
	                     .message.payload = bytes_at(rows, row, COLUMN_PAYLOAD),
	                     .partition = -1,
	                     .record_time = time_at(rows, row, COLUMN_RECORD_TIME, DT_NOBEGIN),
	                     .counts_from = DT_NOBEGIN,
	                     .counts_until = DT_NOEND};

	if (dropped.id == RECORD_SOURCE)
		ingest(&delivery);
	else
	{
		add_kafka_parts(&delivery, rows, row);
		if (delivery.source == NULL)
		{
			delivery.source = &dropped;
			rejects_put_back(&delivery, "its source was dropped before it could be read again");
		}
		else
		{
			TimestampTz at = ingest(&delivery);

			if (!TIMESTAMP_IS_NOBEGIN(at))
				rows_free(query_write("SELECT ranking._note_counted($1, $2, $3, $4)",
				                      ARG_INT32(dropped.id), ARG_INT32(delivery.partition),
				                      ARG_INT64(delivery.offset), ARG_TIME(at)));
		}
	}
	rejects_take_back(rows_int32(rows, row, COLUMN_REJECTIONS));
}

static void
drain_batch(void)
{
	Rows rows = query_write(
		"WITH oldest AS (SELECT id, octet_length(payload) + coalesce(pg_column_size(headers), 0)"
		"                           + coalesce(octet_length(key), 0) AS bytes"
		"                FROM ranking._inbox WHERE board_id = $1 AND id >= $2 ORDER BY id LIMIT $3),"
		" sized AS (SELECT id, sum(bytes) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - bytes AS ahead"
		"           FROM oldest),"
		" taken AS (DELETE FROM ranking._inbox WHERE board_id = $1 AND id >= $2"
		"           AND id <= (SELECT max(id) FROM sized WHERE ahead < $4) RETURNING *)"
		" SELECT record_time, payload, source_id, partition, \"offset\", key, headers, only_events,"
		"        counts_from, counts_until, rejections FROM taken ORDER BY id",
		ARG_INT32(MyWorker->board->id), ARG_INT64(floor_id), ARG_INT32(BATCH_MESSAGES),
		ARG_INT32(BATCH_BYTES));

	for (int64 row = 0; row < rows.count; row++)
	{
		CHECK_FOR_INTERRUPTS();
		deliver(rows, row);
	}
	rows_free(rows);
}

/* Returns the id of the oldest message, or PG_INT64_MAX, and raises the floor towards it. */
static int64
find_oldest(void)
{
	int64 drawn = last_drawn_id();

	if (drawn < floor_id)
		return PG_INT64_MAX;

	int64 settled = settled_id(drawn);
	Rows rows = query_write("SELECT id FROM ranking._inbox WHERE board_id = $1 AND id >= $2"
	                        " ORDER BY id LIMIT 1",
	                        ARG_INT32(MyWorker->board->id), ARG_INT64(floor_id));
	int64 oldest = rows.count > 0 ? rows_int64(rows, 0, 0) : PG_INT64_MAX;

	floor_id = Max(floor_id, Min(oldest, settled + 1));
	return oldest;
}

int64
inbox_newest(void)
{
	return find_oldest() != PG_INT64_MAX ? last_drawn_id() : 0;
}

int64
inbox_drain(void)
{
	if (find_oldest() == PG_INT64_MAX)
		return PG_INT64_MAX;

	drain_batch();
	return find_oldest();
}
