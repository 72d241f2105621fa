/* The backend's side of ranking.sync, which waits for a board's worker. */
#include "postgres.h"

#include "access/xlog.h"
#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/storage/boards.h"
#include "common/storage/shared.h"
#include "extension/changes.h"

/* How often a waiting sync checks that the board is still active. */
#define RECHECK_MS 200

/* Returns the board's slot, or raises an ERROR that says why the board cannot be synced. */
static BoardSlot *
slot_for_sync(const char *name)
{
	const Board *board = list_named(name)->board;

	if (RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("cannot sync a board on a standby"), errhint("Call it on the primary."));
	if (changes_pending(board->id))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
		        errmsg("cannot sync board \"%s\" in a transaction that has written to it", name),
		        errhint("Commit first: the worker can't see this transaction's changes."));
	if (!board->active)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("cannot sync board \"%s\" because it is paused", name),
		        errhint("Call ranking.resume."));

	if (slot_find(board->id) == NULL)
		slot_request(board->id);

	BoardSlot *slot = slot_find(board->id);

	if (slot == NULL)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("a server can run at most %d boards", MAX_BOARDS));
	return slot;
}

static __attribute__((noreturn)) void
report_timeout(const char *name, BoardSlot *slot)
{
	char waits_for[TROUBLE_BYTES];
	Trouble kind;
	const char *trouble = slot_trouble(slot, &kind);

	SpinLockAcquire(&slot->mutex);
	memcpy(waits_for, slot->sync_waits_for, TROUBLE_BYTES);
	SpinLockRelease(&slot->mutex);
	if (waits_for[0] == '\0')
		strlcpy(waits_for, "its worker is starting, or waiting for a lock", TROUBLE_BYTES);

	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
	        errmsg("timed out syncing board \"%s\": %s", name,
	               trouble != NULL && kind <= LAST_BLOCKING_TROUBLE ? trouble : waits_for));
}

static void
report_answer(const char *name, BoardSlot *slot)
{
	char message[TROUBLE_BYTES];

	SpinLockAcquire(&slot->mutex);

	int level = slot->sync_level;

	memcpy(message, slot->sync_message, TROUBLE_BYTES);
	SpinLockRelease(&slot->mutex);

	if (level == ERROR)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("could not sync board \"%s\": %s", name, message));
	if (level == WARNING)
		ereport(WARNING, errmsg("board \"%s\" is in sync, but %s", name, message));
}

PG_FUNCTION_INFO_V1(ranking_sync);
Datum
ranking_sync(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		        errmsg("board and timeout must not be null"));

	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	TimestampTz deadline = DatumGetTimestampTz(DirectFunctionCall2(
		timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()), PG_GETARG_DATUM(1)));
	BoardSlot *slot = NULL;
	uint64 ticket = 0;

	for (;;)
	{
		/* The board may be paused, or paused and resumed in another slot, while we wait. */
		BoardSlot *current = slot_for_sync(name);

		pg_atomic_write_u64(&current->sync_awaited_at, GetCurrentTimestamp());
		if (current != slot)
		{
			slot = current;
			ticket = pg_atomic_add_fetch_u64(&slot->sync_requested, 1);
			slot_wake(slot);
		}
		if (pg_atomic_read_u64(&slot->sync_answered) >= ticket)
			break;

		long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		if (left == 0)
			report_timeout(name, slot);
		ConditionVariableTimedSleep(&slot->sync_changed, Min(left, RECHECK_MS), PG_WAIT_EXTENSION);
	}
	ConditionVariableCancelSleep();
	report_answer(name, slot);
	PG_RETURN_VOID();
}
