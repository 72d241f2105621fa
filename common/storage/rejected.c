/* Appends to ranking._rejected without SQL, since a flood must not slow the board. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/storage/insert.h"
#include "common/storage/query.h"
#include "common/storage/rejected.h"

#define KEPT_EVENTS 100000
#define KEPT_BYTES (INT64CONST(256) * 1024 * 1024)

enum
{
	BOARD_ID,
	ID,
	BYTES_THROUGH,
	BYTES,
	REJECTED_AT,
	RECORD_TIME,
	PAYLOAD,
	SOURCE_ID,
	PARTITION,
	OFFSET,
	KEY,
	HEADERS,
	ONLY_EVENTS,
	COUNTS_FROM,
	COUNTS_UNTIL,
	REASONS,
	COLUMN_COUNT
};

static const InsertColumn columns[COLUMN_COUNT] = {
	[BOARD_ID] = {"board_id", INT4OID},
	[ID] = {"id", INT8OID},
	[BYTES_THROUGH] = {"bytes_through", INT8OID},
	[BYTES] = {"bytes", INT4OID},
	[REJECTED_AT] = {"rejected_at", TIMESTAMPTZOID},
	[RECORD_TIME] = {"record_time", TIMESTAMPTZOID},
	[PAYLOAD] = {"payload", BYTEAOID},
	[SOURCE_ID] = {"source_id", INT4OID},
	[PARTITION] = {"partition", INT4OID},
	[OFFSET] = {"offset", INT8OID},
	[KEY] = {"key", BYTEAOID},
	[HEADERS] = {"headers", BYTEAARRAYOID},
	[ONLY_EVENTS] = {"only_events", INT4ARRAYOID},
	[COUNTS_FROM] = {"counts_from", TIMESTAMPTZOID},
	[COUNTS_UNTIL] = {"counts_until", TIMESTAMPTZOID},
	[REASONS] = {"reasons", TEXTARRAYOID},
};

typedef struct RejectedRow
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
	int bytes;
} RejectedRow;

static void
set_value(RejectedRow *row, int column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

static void
set_sized(RejectedRow *row, int column, Datum value)
{
	set_value(row, column, value);
	row->bytes += (int) VARSIZE_ANY(DatumGetPointer(value));
}

static void
set_bytes(RejectedRow *row, int column, Text bytes)
{
	if (bytes.data != NULL)
		set_sized(row, column, bytes_to_datum(bytes));
}

static void
set_time(RejectedRow *row, int column, TimestampTz at)
{
	if (!TIMESTAMP_NOT_FINITE(at))
		set_value(row, column, TimestampTzGetDatum(at));
}

static void
set_headers(RejectedRow *row, const RejectedMessage *message)
{
	ArrayBuildState *parts = initArrayResult(BYTEAOID, CurrentMemoryContext, false);

	for (int i = 0; i < message->header_count; i++)
	{
		Text value = message->headers[i].value;

		accumArrayResult(parts, bytes_to_datum(message->headers[i].name), false, BYTEAOID,
		                 CurrentMemoryContext);
		accumArrayResult(parts, value.data ? bytes_to_datum(value) : 0, value.data == NULL,
		                 BYTEAOID, CurrentMemoryContext);
	}
	set_sized(row, HEADERS, makeArrayResult(parts, CurrentMemoryContext));
}

static void
set_origin(RejectedRow *row, const Origin *origin)
{
	set_time(row, RECORD_TIME, origin->record_time);
	set_time(row, COUNTS_FROM, origin->counts_from);
	set_time(row, COUNTS_UNTIL, origin->counts_until);
	if (origin->source_id != RECORD_SOURCE)
	{
		set_value(row, SOURCE_ID, Int32GetDatum(origin->source_id));
		set_value(row, PARTITION, Int32GetDatum(origin->partition));
		set_value(row, OFFSET, Int64GetDatum(origin->offset));
	}
	if (origin->only_events == NULL)
		return;

	Datum *positions = palloc(origin->only_event_count * sizeof(Datum));

	for (int i = 0; i < origin->only_event_count; i++)
		positions[i] = Int32GetDatum(origin->only_events[i]);
	set_sized(row, ONLY_EVENTS,
	          PointerGetDatum(construct_array(positions, origin->only_event_count, INT4OID, 4, true,
	                                          TYPALIGN_INT)));
}

static RejectedRow
row_of(const RejectedMessage *message)
{
	RejectedRow row = {0};
	Datum *reasons = palloc(message->reason_count * sizeof(Datum));

	memset(row.nulls, true, sizeof(row.nulls));
	set_origin(&row, &message->origin);
	set_bytes(&row, PAYLOAD, message->payload);
	set_bytes(&row, KEY, message->key);
	if (message->header_count > 0)
		set_headers(&row, message);
	for (int i = 0; i < message->reason_count; i++)
		reasons[i] = CStringGetTextDatum(message->reasons[i]);
	set_sized(&row, REASONS,
	          PointerGetDatum(construct_array(reasons, message->reason_count, TEXTOID, -1, false,
	                                          TYPALIGN_INT)));
	return row;
}

/* Continues the running totals of events and bytes. */
static void
insert_messages(const Board *board, const List *messages, int64 *events, int64 *bytes)
{
	Inserter *inserter = inserter_open(extension_table("_rejected"), columns, COLUMN_COUNT);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "ranking rejected", ALLOCSET_DEFAULT_SIZES);
	TimestampTz now = clock_now();
	ListCell *cell;

	foreach (cell, messages)
	{
		const RejectedMessage *message = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		RejectedRow row = row_of(message);

		MemoryContextSwitchTo(caller);
		CHECK_FOR_INTERRUPTS();
		*events += message->reason_count;
		*bytes += row.bytes;
		set_value(&row, BOARD_ID, Int32GetDatum(board->id));
		set_value(&row, ID, Int64GetDatum(*events));
		set_value(&row, BYTES_THROUGH, Int64GetDatum(*bytes));
		set_value(&row, BYTES, Int32GetDatum(row.bytes));
		set_time(&row, REJECTED_AT, now);
		inserter_add(inserter, row.values, row.nulls);
		MemoryContextReset(scratch);
	}
	inserter_close(inserter);
}

void
rejected_save(const Board *board, const List *messages)
{
	if (messages == NIL)
		return;

	Rows newest = query_fresh("SELECT id, bytes_through FROM ranking._rejected"
	                          " WHERE board_id = $1 ORDER BY id DESC LIMIT 1",
	                          ARG_INT32(board->id));
	int64 events = newest.count > 0 ? rows_int64(newest, 0, 0) : 0;
	int64 bytes = newest.count > 0 ? rows_int64(newest, 0, 1) : 0;

	insert_messages(board, messages, &events, &bytes);
	if (events > KEPT_EVENTS || bytes > KEPT_BYTES)
		query_fresh("SELECT ranking._trim_rejected($1, $2, $3)", ARG_INT32(board->id),
		            ARG_INT64(events - KEPT_EVENTS), ARG_INT64(bytes - KEPT_BYTES));
}
