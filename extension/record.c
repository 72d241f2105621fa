/* record(): checks an event as the worker will read it, and leaves it in the inbox. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/base/clock.h"
#include "common/decode/decoder.h"
#include "common/storage/boards.h"
#include "common/storage/insert.h"
#include "common/storage/query.h"
#include "extension/changes.h"

PG_FUNCTION_INFO_V1(ranking_record);

/* A transaction that records more events than this packs the rest. */
#define UNPACKED_EVENTS 100
#define PACK_BYTES (32 * 1024)

/*
 * Events that will share a row of the inbox, one on each line. Such a row is large enough to be
 * compressed, so a load from a query leaves the inbox a tenth as large.
 */
typedef struct Pack
{
	int64 id; /* 0 if no pack is open */
	TimestampTz default_time;
	StringInfoData lines;
	bool is_overtaken; /* a later row has been inserted, so this one must take no more */
} Pack;

/* The state that a transaction keeps for each board to which it records events. */
typedef struct Recorder
{
	const Board *board;
	Decoder *decoder;
	AgeLimits limits;
	Oid inbox;
	Oid sequence;
	int64 events;
	Pack pack;
} Recorder;

static List *recorders;

static void
forget_recorders(void *unused)
{
	recorders = NIL;
}

/*
 * Recorders are found by the Board's address. A change to the board gives it a new address, and the
 * old one is not reused before the transaction ends.
 */
static Recorder *
recorder_for(const Board *board)
{
	static MemoryContextCallback at_end = {.func = forget_recorders};
	ListCell *cell;

	foreach (cell, recorders)
		if (((Recorder *) lfirst(cell))->board == board)
			return lfirst(cell);

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Recorder *recorder = palloc(sizeof(Recorder));

	*recorder = (Recorder){.board = board,
	                       .decoder = decoder_create_checked(board, NULL),
	                       .inbox = extension_table("_inbox"),
	                       .sequence = extension_table("_inbox_id_seq")};
	recorders = lappend(recorders, recorder);
	if (list_length(recorders) == 1)
		MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
	MemoryContextSwitchTo(caller);
	return recorder;
}

/* Returns the time that the worker must give the events, or DT_NOBEGIN if all have their own. */
static TimestampTz
check_event(Recorder *recorder, Text json)
{
	TimestampTz now = clock_now();
	TimestampTz default_time = DT_NOBEGIN;
	Event *events;

	if (now / USECS_PER_SEC != recorder->limits.now / USECS_PER_SEC)
		recorder->limits.oldest = board_counts_from(recorder->board, now);
	recorder->limits.now = now;

	int count = decoder_decode(recorder->decoder, &(Message){.payload = json}, &events);

	for (int i = 0; i < count; i++)
		if (!events[i].has_time)
			default_time = clock_transaction_start();
	for (Event *event = events; event < events + count; event++)
	{
		event_settle_time(recorder->decoder, event, default_time, &recorder->limits);
		if (event->outcome == OUTCOME_REJECTED)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("event is rejected: %s", event->reason),
			        errhint("An event looks like {\"type\": \"view\", \"item\": \"4107\"}. "
			                "Try it with ranking.parse."));
	}
	return default_time;
}

/* The worker's search of the inbox relies on the table being locked before the id is drawn. */
static int64
draw_id(const Recorder *recorder)
{
	LockRelationOid(recorder->inbox, RowExclusiveLock);
	return nextval_internal(recorder->sequence, false);
}

static void
insert_row(const Recorder *recorder, int64 id, Text json, TimestampTz default_time)
{
	static const InsertColumn columns[] = {{"board_id", INT4OID},
	                                       {"id", INT8OID},
	                                       {"record_time", TIMESTAMPTZOID},
	                                       {"payload", BYTEAOID}};
	Inserter *inbox = inserter_open(recorder->inbox, columns, lengthof(columns));
	Datum values[] = {Int32GetDatum(recorder->board->id), Int64GetDatum(id),
	                  TimestampTzGetDatum(default_time), bytes_to_datum(json)};
	bool nulls[] = {false, false, TIMESTAMP_IS_NOBEGIN(default_time), false};

	inserter_add(inbox, values, nulls);
	inserter_close(inbox);
}

static void
close_pack(Recorder *recorder)
{
	Pack *pack = &recorder->pack;

	if (pack->id != 0)
		insert_row(recorder, pack->id, (Text){pack->lines.data, pack->lines.len - 1},
		           pack->default_time);
	pack->id = 0;
}

static void
close_packs(XactEvent event, void *argument)
{
	ListCell *cell;

	if (recorders == NIL || (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE))
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach (cell, recorders)
	{
		Recorder *recorder = lfirst(cell);

		/* This transaction may have dropped the extension since. */
		if (recorder->pack.id != 0 && recorder->inbox == extension_table("_inbox"))
			close_pack(recorder);
	}
	PopActiveSnapshot();
}

static void
open_pack(Recorder *recorder, TimestampTz default_time)
{
	static bool registered;
	Pack *pack = &recorder->pack;

	if (!registered)
		RegisterXactCallback(close_packs, NULL);
	registered = true;
	if (pack->lines.data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		initStringInfo(&pack->lines);
		MemoryContextSwitchTo(caller);
	}
	resetStringInfo(&pack->lines);
	*pack = (Pack){draw_id(recorder), default_time, pack->lines};
}

/* A subtransaction may be rolled back alone, so its events have rows of their own. */
static void
store_event(Recorder *recorder, Text json, TimestampTz default_time)
{
	Pack *pack = &recorder->pack;

	if (++recorder->events <= UNPACKED_EVENTS || IsSubTransaction())
	{
		insert_row(recorder, draw_id(recorder), json, default_time);
		pack->is_overtaken = true;
		return;
	}
	if (pack->is_overtaken || pack->default_time != default_time || pack->lines.len >= PACK_BYTES)
		close_pack(recorder);
	if (pack->id == 0)
		open_pack(recorder, default_time);
	appendBinaryStringInfo(&pack->lines, json.data, json.length);
	appendStringInfoChar(&pack->lines, '\n');
}

Datum
ranking_record(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("ranking.record()");
	PreventCommandIfParallelMode("ranking.record()");
	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("event must not be null"));

	Recorder *recorder = recorder_for(board_argument(fcinfo));
	Jsonb *event = PG_GETARG_JSONB_P(1);
	Text json = in_utf8(JsonbToCString(NULL, &event->root, (int) VARSIZE(event)));

	store_event(recorder, json, check_event(recorder, json));
	changes_note(recorder->board->id);
	PG_RETURN_VOID();
}
