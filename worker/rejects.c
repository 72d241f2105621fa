/* Gathers rejected messages until the commit, writes them, and trims the oldest away. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/storage/insert.h"
#include "worker/rejects.h"
#include "worker/worker.h"

#define KEPT_EVENTS 100000
#define KEPT_BYTES (INT64CONST(256) * 1024 * 1024)
#define BATCH_BYTES (16 * 1024 * 1024)

/* The columns of ranking._rejected. */
enum
{
	COLUMN_BOARD_ID,
	COLUMN_ID,
	COLUMN_BYTES_THROUGH,
	COLUMN_BYTES,
	COLUMN_REJECTED_AT,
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
	COLUMN_REASONS,
	COLUMN_COUNT
};

static const InsertColumn columns[COLUMN_COUNT] = {
	[COLUMN_BOARD_ID] = {"board_id", INT4OID},
	[COLUMN_ID] = {"id", INT8OID},
	[COLUMN_BYTES_THROUGH] = {"bytes_through", INT8OID},
	[COLUMN_BYTES] = {"bytes", INT4OID},
	[COLUMN_REJECTED_AT] = {"rejected_at", TIMESTAMPTZOID},
	[COLUMN_RECORD_TIME] = {"record_time", TIMESTAMPTZOID},
	[COLUMN_PAYLOAD] = {"payload", BYTEAOID},
	[COLUMN_SOURCE] = {"source_id", INT4OID},
	[COLUMN_PARTITION] = {"partition", INT4OID},
	[COLUMN_OFFSET] = {"offset", INT8OID},
	[COLUMN_KEY] = {"key", BYTEAOID},
	[COLUMN_HEADERS] = {"headers", BYTEAARRAYOID},
	[COLUMN_ONLY_EVENTS] = {"only_events", INT4ARRAYOID},
	[COLUMN_COUNTS_FROM] = {"counts_from", TIMESTAMPTZOID},
	[COLUMN_COUNTS_UNTIL] = {"counts_until", TIMESTAMPTZOID},
	[COLUMN_REASONS] = {"reasons", TEXTARRAYOID},
};

typedef struct Reject
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
	int events;
	int bytes;
} Reject;

static MemoryContext batch;
static List *waiting;
static int64 taken_back;

static void
set(Reject *reject, int column, Datum value)
{
	reject->values[column] = value;
	reject->nulls[column] = false;
}

static void
set_sized(Reject *reject, int column, Datum value)
{
	set(reject, column, value);
	reject->bytes += (int) VARSIZE_ANY(DatumGetPointer(value));
}

/* One byte past the limit is enough for a message to be rejected again for its size. */
static void
set_bytes(Reject *reject, int column, Text bytes)
{
	if (bytes.data != NULL)
		set_sized(reject, column,
		          bytes_to_datum((Text){bytes.data, Min(bytes.length, MAX_MESSAGE_BYTES + 1)}));
}

static void
set_time(Reject *reject, int column, TimestampTz at)
{
	if (!TIMESTAMP_NOT_FINITE(at))
		set(reject, column, TimestampTzGetDatum(at));
}

static void
set_array(Reject *reject, int column, Oid type, Datum *elements, bool *nulls, int count)
{
	bool integers = type == INT4OID;
	int first = 1;

	set_sized(reject, column,
	          PointerGetDatum(construct_md_array(elements, nulls, 1, &count, &first, type,
	                                             integers ? 4 : -1, integers, TYPALIGN_INT)));
}

static void
set_headers(Reject *reject, const Header *headers, int count)
{
	Datum *parts = palloc0(sizeof(Datum) * 2 * count);
	bool *nulls = palloc0(sizeof(bool) * 2 * count);

	for (Size i = 0; i < (Size) count; i++)
	{
		parts[2 * i] = bytes_to_datum(headers[i].name);
		nulls[2 * i + 1] = headers[i].value.data == NULL;
		if (headers[i].value.data != NULL)
			parts[2 * i + 1] = bytes_to_datum(headers[i].value);
	}
	set_array(reject, COLUMN_HEADERS, BYTEAOID, parts, nulls, 2 * count);
}

static void
set_origin(Reject *reject, const Delivery *delivery)
{
	set_bytes(reject, COLUMN_PAYLOAD, delivery->message.payload);
	set_bytes(reject, COLUMN_KEY, delivery->message.key);
	set_time(reject, COLUMN_RECORD_TIME, delivery->record_time);
	set_time(reject, COLUMN_COUNTS_FROM, delivery->counts_from);
	set_time(reject, COLUMN_COUNTS_UNTIL, delivery->counts_until);
	if (delivery->source->id != RECORD_SOURCE)
	{
		set(reject, COLUMN_SOURCE, Int32GetDatum(delivery->source->id));
		set(reject, COLUMN_PARTITION, Int32GetDatum(delivery->partition));
		set(reject, COLUMN_OFFSET, Int64GetDatum(delivery->offset));
	}
}

/*
 * Positions are kept only if some event has had another outcome. Otherwise a later mapping is free
 * to cut the message into events differently.
 */
static void
set_events(Reject *reject, const Delivery *delivery, const Event *events, int count)
{
	int wanted = delivery->only_events != NULL ? delivery->only_event_count : count;
	Datum *positions = palloc(wanted * sizeof(Datum));
	Datum *reasons = palloc(wanted * sizeof(Datum));

	for (int i = 0; i < wanted; i++)
	{
		int position = delivery->only_events != NULL ? delivery->only_events[i] : i;
		int index = events[0].whole_message ? 0 : position;

		if (index >= count || events[index].outcome != OUTCOME_REJECTED)
			continue;
		positions[reject->events] = Int32GetDatum(position);
		reasons[reject->events++] = CStringGetTextDatum(events[index].reason);
	}
	if (delivery->only_events != NULL || reject->events < count)
		set_array(reject, COLUMN_ONLY_EVENTS, INT4OID, positions, NULL, reject->events);
	if (events[0].whole_message)
		reject->events = Min(reject->events, 1);
	set_array(reject, COLUMN_REASONS, TEXTOID, reasons, NULL, reject->events);
}

void
rejects_add(const Delivery *delivery, const Event *events, int count)
{
	const Message *message = &delivery->message;
	const Header *headers = NULL;
	int header_count =
		message->get_headers != NULL ? message->get_headers(message->context, &headers) : 0;

	if (batch == NULL)
		batch = AllocSetContextCreate(TopMemoryContext, "ranking rejects", ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(batch);
	Reject *reject = palloc0(sizeof(Reject));

	memset(reject->nulls, true, sizeof(reject->nulls));
	set_events(reject, delivery, events, count);
	if (reject->events > 0)
	{
		set_origin(reject, delivery);
		if (header_count > 0)
			set_headers(reject, headers, header_count);
		waiting = lappend(waiting, reject);
	}
	MemoryContextSwitchTo(caller);
}

void
rejects_put_back(const Delivery *delivery, const char *reason)
{
	Event event = {.outcome = OUTCOME_REJECTED, .whole_message = true, .reason = reason};

	rejects_add(delivery, &event, 1);
	if (TIMESTAMP_IS_NOEND(delivery->counts_until))
		taken_back--;
}

void
rejects_take_back(int count)
{
	taken_back += count;
}

bool
rejects_are_full(void)
{
	return waiting != NIL && MemoryContextMemAllocated(batch, false) > BATCH_BYTES;
}

/* Continues the running totals, straight into the table: a flood must not slow the board. */
static void
insert_waiting(int64 *id, int64 *bytes)
{
	Inserter *table = inserter_open(extension_table("_rejected"), columns, COLUMN_COUNT);
	TimestampTz now = clock_now();
	ListCell *cell;

	foreach (cell, waiting)
	{
		Reject *reject = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		*id += reject->events;
		*bytes += reject->bytes;
		set(reject, COLUMN_BOARD_ID, Int32GetDatum(MyWorker->board->id));
		set(reject, COLUMN_ID, Int64GetDatum(*id));
		set(reject, COLUMN_BYTES_THROUGH, Int64GetDatum(*bytes));
		set(reject, COLUMN_BYTES, Int32GetDatum(reject->bytes));
		set_time(reject, COLUMN_REJECTED_AT, now);
		inserter_add(table, reject->values, reject->nulls);
	}
	inserter_close(table);
}

void
rejects_save(void)
{
	if (taken_back != 0)
		query_write("UPDATE ranking._progress SET rejected = rejected - $2 WHERE board_id = $1",
		            ARG_INT32(MyWorker->board->id), ARG_INT64(taken_back));
	taken_back = 0;
	if (waiting == NIL)
		return;

	Rows newest = query_write("SELECT id, bytes_through FROM ranking._rejected"
	                          " WHERE board_id = $1 ORDER BY id DESC LIMIT 1",
	                          ARG_INT32(MyWorker->board->id));
	int64 id = newest.count > 0 ? rows_int64(newest, 0, 0) : 0;
	int64 bytes = newest.count > 0 ? rows_int64(newest, 0, 1) : 0;

	insert_waiting(&id, &bytes);
	waiting = NIL;
	MemoryContextReset(batch);
	if (id > KEPT_EVENTS || bytes > KEPT_BYTES)
		query_write("SELECT ranking._trim_rejected($1, $2, $3)", ARG_INT32(MyWorker->board->id),
		            ARG_INT64(id - KEPT_EVENTS), ARG_INT64(bytes - KEPT_BYTES));
}
