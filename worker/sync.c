/* Exchanges tickets and answers with the backends that call sync. */
#include "postgres.h"

#include "utils/timestamp.h"

#include "worker/sync.h"

/* A caller that has not renewed its mark for this long has gone. */
#define ABANDONED_MS 2000

bool
sync_is_asked(const Sync *sync)
{
	return pg_atomic_read_u64(&sync->slot->sync_requested) >
	       pg_atomic_read_u64(&sync->slot->sync_answered);
}

/* The ticket of a call that has timed out stays unanswered for as long as an outage lasts. */
bool
sync_is_waiting(const Sync *sync)
{
	TimestampTz awaited_at = (TimestampTz) pg_atomic_read_u64(&sync->slot->sync_awaited_at);

	return sync_is_asked(sync) &&
	       !TimestampDifferenceExceeds(awaited_at, GetCurrentTimestamp(), ABANDONED_MS);
}

void
sync_begin(Sync *sync)
{
	sync->ticket = pg_atomic_read_u64(&sync->slot->sync_requested);
	sync->stage = SYNC_COUNTING;
}

void
sync_explain(Sync *sync, const char *why)
{
	char fitted[TROUBLE_BYTES];

	slot_fit_message(fitted, why);
	SpinLockAcquire(&sync->slot->mutex);
	memcpy(sync->slot->sync_waits_for, fitted, TROUBLE_BYTES);
	SpinLockRelease(&sync->slot->mutex);
}

void
sync_note_counted(Sync *sync, int64 sequence, const char *warning)
{
	Assert(sync->stage == SYNC_COUNTING);
	strlcpy(sync->warning, warning, sizeof(sync->warning));
	sync_note_released(sync, sequence);
}

void
sync_await_people(Sync *sync)
{
	sync->stage = SYNC_RELEASING;
	sync_explain(sync, "the users of earlier windows are being loaded, to count people");
}

void
sync_note_released(Sync *sync, int64 sequence)
{
	sync->sequence = sequence;
	sync->stage = SYNC_PUBLISHING;
	sync_explain(sync, "everything is counted, but not yet in Redis");
}

void
sync_answer(Sync *sync, const char *error)
{
	BoardSlot *slot = sync->slot;
	char fitted[TROUBLE_BYTES];

	Assert(sync->stage == SYNC_PUBLISHING || error != NULL);
	if (sync->stage == SYNC_PUBLISHING)
		pg_atomic_write_u64(&slot->synced_sequence, sync->sequence);

	slot_fit_message(fitted, error != NULL ? error : sync->warning);
	SpinLockAcquire(&slot->mutex);
	memcpy(slot->sync_message, fitted, TROUBLE_BYTES);
	slot->sync_level = error != NULL ? ERROR : fitted[0] != '\0' ? WARNING : 0;
	SpinLockRelease(&slot->mutex);
	sync_explain(sync, NULL);

	pg_atomic_write_u64(&slot->sync_answered, sync->ticket);
	ConditionVariableBroadcast(&slot->sync_changed);
	sync->stage = SYNC_IDLE;
}
