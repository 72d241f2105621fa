/*
 * The loop gives each stage a short turn: load, consume, commit, publish, upkeep. None of them
 * waits for the network, so it sleeps only when all have nothing to do.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "worker/commit.h"
#include "worker/ids.h"
#include "worker/ingest.h"
#include "worker/kafka/consumer.h"
#include "worker/memory.h"
#include "worker/pipeline.h"
#include "worker/publish/publisher.h"
#include "worker/sync.h"
#include "worker/upkeep.h"
#include "worker/worker.h"

/* Live events are committed quickly. A backlog goes in large batches, which cost less an event. */
#define LIVE_COMMIT_MS 20
#define BACKLOG_COMMIT_MS 4000
#define BACKLOG_MESSAGES 50000
#define STALLED_MS 3000

/* For news that is only about lag. */
#define IDLE_COMMIT_MS 250

#define MAX_SLEEP_MS 100
#define REPORT_MS 100
#define PROVEN_MS 3000

Catalog *MyCatalog;
Scoreboard *MyScoreboard;
Publisher *MyPublisher;

static bool ids_loaded;
static MemoryBudget memory;
static int64 consumed_ms;
static int64 committed_ms;
static int64 commit_took_ms;

static void
start_stages(void)
{
	MyCatalog = catalog_create(MyWorker);
	MyScoreboard = scoreboard_create(MyWorker, MyCatalog);
	upkeep_start(MyWorker);
	transaction_begin(MyWorker);
	commit_load();
	sources_load();
	consumer_start();
	MyPublisher = publisher_create(MyWorker, MyCatalog, MyScoreboard);
	transaction_commit_async(MyWorker);
	commit_mark_rows();
}

static bool
load_step(void)
{
	if (scoreboard_must_turn(MyScoreboard))
	{
		scoreboard_turn(MyScoreboard);
		upkeep_note_turn();
	}
	else if (memory.exhausted)
		return false;
	else if (!catalog_is_loaded(MyCatalog))
		catalog_load_some(MyCatalog);
	else if (scoreboard_is_loading(MyScoreboard))
		scoreboard_load_some(MyScoreboard);
	else if (!ids_loaded)
	{
		transaction_begin(MyWorker);
		ids_loaded = ids_load_some();
		transaction_commit_async(MyWorker);
	}
	else
		return false;
	return true;
}

static bool
can_count(void)
{
	return ids_loaded && catalog_is_loaded(MyCatalog) && !memory.exhausted;
}

/* Lag that is not being worked off, as when Kafka is away, is no reason to put anything off. */
static bool
has_backlog(void)
{
	return consumer_lag() > BACKLOG_MESSAGES && clock_ms() - consumed_ms < STALLED_MS;
}

/* Holds the worker to its memory limit, and tells the watchdog what is waiting. */
static void
report_in(void)
{
	static int64 next_report_ms;
	Work work[WORK_KINDS];

	if (clock_ms() < next_report_ms)
		return;
	next_report_ms = clock_ms() + REPORT_MS;
	memory_check(MyWorker, &memory);
	fingerprints_limit_memory(memory.allowed);
	if (!can_count())
	{
		slot_report(MyWorker->slot, NULL);
		return;
	}

	work[WORK_KAFKA] = consumer_work();
	commit_work(&work[WORK_INBOX], &work[WORK_ITEMS]);

	/* Redis is not written during a replay, so it is getting nearer for as long as that moves. */
	work[WORK_REDIS] = commit_is_replaying()
	                       ? (Work){true, work[WORK_KAFKA].progress + work[WORK_INBOX].progress}
	                       : publisher_work(MyPublisher);
	slot_report(MyWorker->slot, work);
}

/* How long until the batch should be committed; MAX_SLEEP_MS if there is none. */
static int64
commit_wait_ms(bool backlog)
{
	int64 waited = clock_ms() - committed_ms;

	if (ingest_pending() > 0 && (memory.exhausted || ingest_is_full()))
		return 0;
	if (!can_count())
		return MAX_SLEEP_MS;

	/* Nothing is read during a commit, so after a slow one Kafka gets a turn of the same length. */
	int64 turn_left = Min(commit_took_ms, BACKLOG_COMMIT_MS) - waited;

	if (commit_took_ms > LIVE_COMMIT_MS && turn_left > 0 && consumer_is_reading())
		return turn_left;
	if (commit_has_rows())
		return sync_is_waiting() || !commit_took_rows() ? 0 : LIVE_COMMIT_MS - waited;
	if (ingest_pending() > 0)
		return (backlog ? BACKLOG_COMMIT_MS : LIVE_COMMIT_MS) - waited;
	if (commit_is_replaying() && consumer_caught_up())
		return 0;
	return consumer_has_news() ? IDLE_COMMIT_MS - waited : MAX_SLEEP_MS;
}

static bool
count_step(bool backlog)
{
	bool busy = false;

	if (can_count())
	{
		ingest_refresh();
		ingest_expect(consumer_lag());
		busy = consumer_poll() > 0;
		if (busy)
			consumed_ms = clock_ms();
	}
	if (commit_wait_ms(backlog) > 0)
		return busy;

	if (ingest_pending() > 0)
		busy = true;

	int64 began_ms = clock_ms();

	commit_batch();
	committed_ms = clock_ms();
	commit_took_ms = committed_ms - began_ms;
	if (busy)
		trouble_clear(MyWorker, TROUBLE_WORKER);
	return true;
}

static void
rest(bool backlog)
{
	int64 timeout = Min(commit_wait_ms(backlog), MAX_SLEEP_MS);

	timeout = Min(timeout,
	              TimestampDifferenceMilliseconds(clock_now(), scoreboard_next_turn(MyScoreboard)));
	publisher_sleep(MyPublisher, can_count() ? consumer_socket() : PGINVALID_SOCKET,
	                memory.exhausted ? MAX_SLEEP_MS : Max(timeout, 1));
}

static bool
run_stages(bool backlog)
{
	bool busy = load_step();

	busy |= count_step(backlog);
	if (!commit_is_replaying())
		busy |= publisher_step(MyPublisher,
		                       (PipelineState){commit_sequence(), sync_is_waiting(), backlog});
	if (memory.exhausted)
		sync_refuse(MyWorker->slot->troubles[TROUBLE_MEMORY]);
	else if (can_count())
		busy |= sync_step();
	busy |= ids_loaded ? upkeep_step(backlog) : upkeep_poll();
	return busy;
}

void
pipeline_run(void)
{
	MemoryContext turn =
		AllocSetContextCreate(TopMemoryContext, "ranking turn", ALLOCSET_DEFAULT_SIZES);
	int64 started_ms = clock_ms();

	report_in();
	start_stages();
	for (;;)
	{
		MemoryContextSwitchTo(turn);
		MemoryContextReset(turn);
		worker_heed_signals(MyWorker);
		report_in();
		if (clock_ms() - started_ms > PROVEN_MS)
			trouble_clear(MyWorker, TROUBLE_WORKER);

		bool backlog = has_backlog();

		if (!run_stages(backlog))
			rest(backlog);
	}
}
