/* record(): checks an event as the worker will read it, and leaves it in the inbox. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/sequence.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/base/settings.h"
#include "common/decode/decoder.h"
#include "common/storage/boards.h"
#include "common/storage/insert.h"
#include "common/storage/query.h"
#include "extension/changes.h"

PG_FUNCTION_INFO_V1(ranking_record);

/* The state that a transaction keeps for each board to which it records events. */
typedef struct Recorder
{
	const Board *board;
	Decoder *decoder;
	AgeLimits limits;
	Oid inbox;
	Oid sequence;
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
			default_time =
				GetCurrentTransactionStartTimestamp() + ranking_clock_offset * USECS_PER_SEC;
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

static void
insert_event(const Recorder *recorder, Text json, TimestampTz default_time)
{
	static const InsertColumn columns[] = {{"board_id", INT4OID},
	                                       {"id", INT8OID},
	                                       {"record_time", TIMESTAMPTZOID},
	                                       {"payload", BYTEAOID}};

	/* The worker's search of the inbox relies on the table being locked before the id is drawn. */
	Inserter *inbox = inserter_open(recorder->inbox, columns, lengthof(columns));
	Datum values[] = {Int32GetDatum(recorder->board->id),
	                  Int64GetDatum(nextval_internal(recorder->sequence, false)),
	                  TimestampTzGetDatum(default_time), bytes_to_datum(json)};
	bool nulls[] = {false, false, TIMESTAMP_IS_NOBEGIN(default_time), false};

	inserter_add(inbox, values, nulls);
	inserter_close(inbox);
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
	char *written = JsonbToCString(NULL, &event->root, (int) VARSIZE(event));
	Text json = text_of(pg_server_to_any(written, (int) strlen(written), PG_UTF8));

	insert_event(recorder, json, check_event(recorder, json));
	changes_note(recorder->board->id);
	PG_RETURN_VOID();
}
