/* Serves all the calls of sync that are waiting: first counts, then publishes, then answers. */
#include "postgres.h"

#include "worker/commit.h"
#include "worker/ingest.h"
#include "worker/kafka/consumer.h"
#include "worker/pipeline.h"
#include "worker/publish/publisher.h"
#include "worker/sync.h"
#include "worker/worker.h"

#define ABANDONED_MS 2000

typedef enum Stage
{
	STAGE_IDLE,
	STAGE_COUNTING,
	STAGE_PUBLISHING
} Stage;

static Stage stage;
static uint64 ticket;
static int64 counted_sequence;
static char warning[TROUBLE_BYTES];

static void
leave_note(const char *note)
{
	char fitted[TROUBLE_BYTES];

	slot_fit_message(fitted, note);
	SpinLockAcquire(&MyWorker->slot->mutex);
	memcpy(MyWorker->slot->sync_waits_for, fitted, TROUBLE_BYTES);
	SpinLockRelease(&MyWorker->slot->mutex);
}

static void
answer(int level, const char *message)
{
	char fitted[TROUBLE_BYTES];

	slot_fit_message(fitted, message);
	SpinLockAcquire(&MyWorker->slot->mutex);
	memcpy(MyWorker->slot->sync_message, fitted, TROUBLE_BYTES);
	MyWorker->slot->sync_level = level;
	SpinLockRelease(&MyWorker->slot->mutex);
	leave_note(NULL);

	pg_atomic_write_u64(&MyWorker->slot->sync_answered, ticket);
	ConditionVariableBroadcast(&MyWorker->slot->sync_changed);
	stage = STAGE_IDLE;
}

static bool
has_ticket(void)
{
	return pg_atomic_read_u64(&MyWorker->slot->sync_requested) >
	       pg_atomic_read_u64(&MyWorker->slot->sync_answered);
}

/* The ticket of a call that has timed out stays unanswered for as long as an outage lasts. */
bool
sync_is_waiting(void)
{
	return has_ticket() && !TimestampDifferenceExceeds(
							   (TimestampTz) pg_atomic_read_u64(&MyWorker->slot->sync_awaited_at),
							   GetCurrentTimestamp(), ABANDONED_MS);
}

void
sync_refuse(const char *why)
{
	if (!has_ticket())
		return;
	ticket = pg_atomic_read_u64(&MyWorker->slot->sync_requested);
	answer(ERROR, why);
}

static bool
begin(void)
{
	if (!has_ticket())
		return false;
	ticket = pg_atomic_read_u64(&MyWorker->slot->sync_requested);
	worker_heed_signals(MyWorker);
	consumer_mark_ends();
	commit_mark_rows();
	stage = STAGE_COUNTING;
	return true;
}

static void
settle_counts(void)
{
	if (ingest_pending() > 0 || consumer_has_news())
		commit_batch();
	if (scoreboard_leaders_are_stale(MyScoreboard))
		scoreboard_choose_leaders(MyScoreboard);
	counted_sequence = commit_sequence();
	trouble_clear(MyWorker, TROUBLE_WORKER);
}

static bool
keep_waiting(const char *why)
{
	leave_note(why);
	return false;
}

static bool
count(void)
{
	const char *why;
	Reach reach = consumer_reach(&why);

	if (reach == REACH_WAITING)
		return keep_waiting(why);

	/* A stopped partition keeps a replay from ever catching up. */
	if (reach != REACH_FAILED && commit_is_replaying())
		return keep_waiting("a replay has not caught up");
	if (reach != REACH_FAILED && !commit_took_rows())
		return keep_waiting("recorded events or changes to items are left");

	strlcpy(warning, reach == REACH_DONE ? "" : why, TROUBLE_BYTES);
	settle_counts();
	if (reach == REACH_FAILED)
	{
		answer(ERROR, warning);
		return true;
	}
	publisher_demand(MyPublisher);
	leave_note("everything is counted, but not yet in Redis");
	stage = STAGE_PUBLISHING;
	return true;
}

static bool
publish(void)
{
	bool yielded = publisher_has_yielded(MyPublisher);

	if (!yielded && !publisher_met_demand(MyPublisher))
		return false;

	pg_atomic_write_u64(&MyWorker->slot->synced_sequence, counted_sequence);
	if (yielded)
		answer(ERROR, MyWorker->slot->troubles[TROUBLE_KEYS]);
	else
		answer(warning[0] != '\0' ? WARNING : 0, warning);
	return true;
}

bool
sync_step(void)
{
	return stage == STAGE_IDLE ? begin() : stage == STAGE_COUNTING ? count() : publish();
}
