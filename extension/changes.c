/* Keeps track of the boards that a transaction has written for, and acts on them at commit. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/storage/boards.h"
#include "common/storage/journal.h"
#include "common/storage/locks.h"
#include "common/storage/query.h"
#include "common/storage/shared.h"
#include "extension/changes.h"

static List *edited_boards; /* their workers must start afresh or score them again */
static List *fed_boards;    /* their workers have rows to fetch */

static void
commit_edits(void)
{
	PushActiveSnapshot(GetTransactionSnapshot());

	QueryScope scope = query_begin();

	boards_commit_edits(edited_boards);
	query_end(scope);
	PopActiveSnapshot();
}

/*
 * The worker has gone on counting since this transaction took its snapshot. The last steps of an
 * edit must see those counts, so they run as under READ COMMITTED.
 */
static void
commit_edits_on_latest_data(void)
{
	int isolation = XactIsoLevel;

	XactIsoLevel = XACT_READ_COMMITTED;
	PG_TRY();
	{
		commit_edits();
	}
	PG_FINALLY();
	{
		XactIsoLevel = isolation;
	}
	PG_END_TRY();
}

static void
tell_workers(void)
{
	ListCell *cell;

	foreach (cell, edited_boards)
		slot_request(lfirst_int(cell));
	foreach (cell, fed_boards)
	{
		BoardSlot *slot = slot_find(lfirst_int(cell));

		if (slot == NULL)
			continue;

		uint64 earlier = pg_atomic_fetch_add_u64(&slot->feeds, 1);

		if (earlier == pg_atomic_read_u64(&slot->feeds_seen))
			slot_wake(slot);
	}
}

static void
end_transaction(XactEvent event, void *argument)
{
	/* Nothing would start the worker at COMMIT PREPARED. Rows, it finds by polling. */
	if (event == XACT_EVENT_PRE_PREPARE && edited_boards != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot PREPARE a transaction that has changed a board"));

	/* The table is missing if the extension was dropped meanwhile, or has yet to be updated. */
	if (event == XACT_EVENT_PRE_COMMIT && edited_boards != NIL &&
	    OidIsValid(extension_table("_pending_step")))
		commit_edits_on_latest_data();
	if (event == XACT_EVENT_COMMIT)
		tell_workers();
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		edited_boards = fed_boards = NIL;
}

static void
remember(List **boards, int32 board_id)
{
	static bool registered;

	if (list_member_int(*boards, board_id))
		return;

	shared_require();
	if (!registered)
		RegisterXactCallback(end_transaction, NULL);
	registered = true;

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	*boards = lappend_int(*boards, board_id);
	MemoryContextSwitchTo(caller);
}

void
changes_note(int32 board_id)
{
	remember(&fed_boards, board_id);
}

bool
changes_pending(int32 board_id)
{
	return list_member_int(edited_boards, board_id) || list_member_int(fed_boards, board_id);
}

PG_FUNCTION_INFO_V1(ranking_note_change);
Datum
ranking_note_change(PG_FUNCTION_ARGS)
{
	changes_note(PG_GETARG_INT32(0));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(ranking_lock_worker);
Datum
ranking_lock_worker(PG_FUNCTION_ARGS)
{
	lock_worker(PG_GETARG_INT32(0));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(ranking_apply_journal);
Datum
ranking_apply_journal(PG_FUNCTION_ARGS)
{
	const Board *board = board_with_id(PG_GETARG_INT32(0));
	QueryScope scope = query_begin();

	journal_apply(board, NULL);
	query_end(scope);
	PG_RETURN_VOID();
}

/* A row trigger, for tables whose first column is the board's id. */
PG_FUNCTION_INFO_V1(ranking_board_changed);
Datum
ranking_board_changed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called by the trigger manager");

	TriggerData *trigger = (TriggerData *) fcinfo->context;
	bool isnull;
	Datum id = heap_getattr(trigger->tg_trigtuple, 1, trigger->tg_relation->rd_att, &isnull);

	remember(&edited_boards, DatumGetInt32(id));
	CacheInvalidateRelcacheByRelid(extension_table("_board"));
	return PointerGetDatum(NULL);
}
