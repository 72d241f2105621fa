/*
 * The loop gives each stage a short step: load, consume, commit, publish, sync and upkeep. They
 * wait for the network only in bounded steps, so it sleeps only when all have nothing to do.
 */
#include "postgres.h"

#include "postmaster/interrupt.h"
#include "utils/memutils.h"

#include "common/base/heap.h"
#include "worker/consume/consumer.h"
#include "worker/count/combination_limit.h"
#include "worker/count/committer.h"
#include "worker/count/feeds.h"
#include "worker/count/inbox.h"
#include "worker/count/people.h"
#include "worker/memory.h"
#include "worker/orders/orders.h"
#include "worker/pipeline.h"
#include "worker/publish/item_changes.h"
#include "worker/publish/publisher.h"
#include "worker/sync.h"
#include "worker/tables/tables.h"
#include "worker/transform/transformer.h"
#include "worker/upkeep/upkeep.h"

/*
 * Live events are committed quickly. If there are only a few, they wait a little longer for others,
 * since every commit costs WAL. A backlog goes in large batches, which cost less for each event.
 */
#define LIVE_COMMIT_MS 20
#define QUIET_COMMIT_MS 60
#define QUIET_EVENTS 100
#define BACKLOG_COMMIT_MS 1000

#define MAX_SLEEP_MS 100
#define REPORT_MS 100
#define MARK_MS 1000

/* A worker that has run for this long no longer shows the error of the one before. */
#define PROVEN_MS 3000

typedef struct Pipeline
{
	Worker *worker;
	MemoryContext pass; /* is emptied on each pass of the loop */

	IdLog *ids;
	Consumer *consumer;
	Inbox *inbox;
	Tables *tables;
	Feeds feeds;
	Orders *orders;
	CombinationLimit *combinations;
	People *people;
	Committer *committer;
	Scoreboard *scoreboard;
	Publisher *publisher;
	Upkeep *upkeep;
	Sync sync;

	MemoryBudget memory;
	bool had_backlog; /* since freed memory was last returned to the kernel */
	int64 started_ms;
	int64 next_report_ms;
	int64 next_mark_ms;
} Pipeline;

/* Nothing wakes the worker for a prepared transaction's rows, or when the extension is dropped. */
static void
mark_feeds(Pipeline *pipeline)
{
	transaction_begin_reading(pipeline->worker);
	feed_mark(&pipeline->feeds.inbox, inbox_newest(pipeline->inbox));
	feed_mark(&pipeline->feeds.items, item_changes_newest(pipeline->worker->board));
	tables_mark(pipeline->tables);
	transaction_commit(pipeline->worker);
	pipeline->next_mark_ms = clock_ms() + MARK_MS;
}

static void
create_stages(Pipeline *pipeline)
{
	Worker *worker = pipeline->worker;
	IdSet *id_set = id_set_create();

	pipeline->scoreboard = scoreboard_create(worker);
	transaction_begin(worker);
	pipeline->committer = committer_create(worker);
	pipeline->combinations = combination_limit_create(worker);
	pipeline->people = people_create(worker, pipeline->combinations);
	pipeline->publisher = publisher_create(worker, pipeline->scoreboard);

	MemoryContextSwitchTo(TopMemoryContext);

	List *sources = sources_load(worker->board);

	worker->transformers = transformers_create(worker, sources);
	committer_watch_sources(pipeline->committer, sources);
	pipeline->ids = id_log_create(worker->board, id_set);
	pipeline->consumer = consumer_create(worker, sources, id_set);
	pipeline->inbox = inbox_create(worker, sources, id_set);
	pipeline->orders = orders_create(worker, id_set);
	pipeline->tables = tables_create(worker, sources, id_set, pipeline->orders);
	pipeline->upkeep = upkeep_create(worker, pipeline->ids, pipeline->scoreboard);
	transaction_commit_async(worker);
	mark_feeds(pipeline);
}

static bool
is_loaded(const Pipeline *pipeline)
{
	return id_log_is_loaded(pipeline->ids) && catalog_is_loaded(pipeline->scoreboard->catalog);
}

static bool
can_count(const Pipeline *pipeline)
{
	return is_loaded(pipeline) && !pipeline->memory.exhausted &&
	       !orders_are_rewinding(pipeline->orders);
}

static const ReadProgress *
read_progress(const Pipeline *pipeline)
{
	return &consumer_status(pipeline->consumer)->progress;
}

/* Whether a transform or a table has messages for the main thread that are not counted yet. */
static bool
awaits_messages(const Pipeline *pipeline)
{
	return inbox_awaits(pipeline->inbox) != NULL || tables_obstacle(pipeline->tables) != NULL;
}

static bool
has_backlog(const Pipeline *pipeline)
{
	return consumer_status(pipeline->consumer)->has_backlog ||
	       tables_are_scanning(pipeline->tables);
}

/*
 * A reload may move the clock, and a change to the board may call for five-minute totals. So the
 * threads stop until they have been given new limits.
 */
static void
heed_signals(Pipeline *pipeline)
{
	Worker *worker = pipeline->worker;
	uint64 requests_seen = worker->requests_seen;

	if (ConfigReloadPending || pg_atomic_read_u32(&worker->slot->must_reload))
		consumer_step(pipeline->consumer, false);
	worker_heed_signals(worker);
	if (worker->requests_seen != requests_seen)
		consumer_step(pipeline->consumer, false);
}

/* Holds the worker to its memory limit, and tells the watchdog what is waiting. */
static void
report(Pipeline *pipeline)
{
	const ConsumerStatus *status = consumer_status(pipeline->consumer);
	Work work[WORK_KINDS] = {[WORK_KAFKA] = status->progress.work,
	                         [WORK_INBOX] = feed_work(&pipeline->feeds.inbox),
	                         [WORK_ITEMS] = feed_work(&pipeline->feeds.items),
	                         [WORK_TABLES] = tables_report(pipeline->tables),
	                         [WORK_REDIS] = publisher_work(pipeline->publisher)};

	/*
	 * Redis is not written during a replay, so the replay's progress counts as progress for Redis.
	 */
	if (pipeline->committer->replaying)
		work[WORK_REDIS] =
			(Work){true, people_progress(pipeline->people) + work[WORK_KAFKA].progress +
		                     work[WORK_INBOX].progress + work[WORK_TABLES].progress};

	memory_check(pipeline->worker, &pipeline->memory);
	combination_limit_report(pipeline->combinations);
	scoreboard_report(pipeline->scoreboard);
	id_log_expect(pipeline->ids, status->read_messages, status->progress.lag,
	              pipeline->memory.allowed);
	slot_report(pipeline->worker->slot, can_count(pipeline) ? work : NULL);
	if (clock_ms() - pipeline->started_ms > PROVEN_MS)
		trouble_clear(pipeline->worker, TROUBLE_WORKER);
	pipeline->next_report_ms = clock_ms() + REPORT_MS;
}

/* In the committing transaction. Returns whether it took any changes to ranking.items. */
static bool
drain_feeds(Pipeline *pipeline, Counts *counts)
{
	feed_note_drain(&pipeline->feeds.inbox,
	                inbox_drain(pipeline->inbox, count_limits_now(pipeline->worker), counts));
	tables_drain(pipeline->tables, counts);

	bool took_any = item_changes_apply(pipeline->scoreboard);

	feed_note_drain(&pipeline->feeds.items, item_changes_oldest(pipeline->worker->board));
	return took_any;
}

static void
score_batch(Pipeline *pipeline, const Batch *batch)
{
	ListCell *cell;

	foreach (cell, batch->windows)
		scoreboard_add(pipeline->scoreboard, lfirst(cell));
}

static PeoplePace
people_pace(const Pipeline *pipeline)
{
	if (!can_count(pipeline))
		return PEOPLE_STOPPED;
	return has_backlog(pipeline) ? PEOPLE_BACKLOG : PEOPLE_LIVE;
}

/*
 * The inbox is drained before the threads' counts are taken. So if it holds a duplicate of an event
 * that a thread has just counted, the two are committed together.
 */
static void
commit(Pipeline *pipeline, CommitOptions options)
{
	Feeds *feeds = &pipeline->feeds;
	bool drains =
		can_count(pipeline) && (feeds_have_rows(feeds) || inbox_has_results(pipeline->inbox) ||
	                            tables_are_ready(pipeline->tables));
	Counts counts = {0};

	/* This is read before the snapshot is taken, so that rows which it misses are noticed later. */
	if (drains)
		pg_atomic_exchange_u64(&feeds->slot->feeds_seen, pg_atomic_read_u64(&feeds->slot->feeds));
	transaction_begin(pipeline->worker);
	MemoryContextSwitchTo(pipeline->pass);
	options.takes_item_changes = drains && drain_feeds(pipeline, &counts);
	consumer_take(pipeline->consumer, &counts);
	orders_apply(pipeline->orders, &counts);
	options.must_confirm |= counts.batch.orders != NIL;

	/* A load ends by choosing leaders from the stored totals. */
	options.must_apply |= scoreboard_is_loading(pipeline->scoreboard);
	combination_limit_apply(pipeline->combinations, &counts.batch);
	options.must_confirm |= people_hold_counts(pipeline->people);
	options.must_apply |= people_count(pipeline->people, &counts.batch, people_pace(pipeline));
	options.ends_replay = pipeline->committer->replaying && read_progress(pipeline)->caught_up &&
	                      feeds->inbox.oldest == NO_ROW && !people_hold_counts(pipeline->people) &&
	                      !orders_are_rewinding(pipeline->orders) && !awaits_messages(pipeline);

	int64 stored_bytes = committer_commit(pipeline->committer, &counts, options);

	if (!committer_has_journal(pipeline->committer))
	{
		consumer_note_stored(pipeline->consumer);
		upkeep_note_chunks(pipeline->upkeep, stored_bytes);
		people_trim(pipeline->people, pipeline->memory.exhausted);
	}
	if (counts.messages > 0)
		trouble_clear(pipeline->worker, TROUBLE_WORKER);
	id_log_note(pipeline->ids, &counts.batch);
	orders_note_commit(pipeline->orders, &counts.batch, committer_has_journal(pipeline->committer));
	score_batch(pipeline, &counts.batch);
	counts_free(&counts);
	if (pipeline->had_backlog && !has_backlog(pipeline))
		heap_trim();
	pipeline->had_backlog = has_backlog(pipeline);
}

/* Call this before anything reads the stored totals or ids. */
static void
apply_journal(Pipeline *pipeline)
{
	if (committer_has_journal(pipeline->committer))
		commit(pipeline, (CommitOptions){.must_apply = true});
}

/* The users of closed windows can be loaded again, so they are freed before the board would stop.
 */
static void
trim_users(Pipeline *pipeline)
{
	bool is_short = memory_is_short(pipeline->worker);

	if (is_short)
	{
		apply_journal(pipeline);
		MemoryContextReset(pipeline->pass);
	}
	if (!committer_has_journal(pipeline->committer))
		people_trim(pipeline->people, is_short);
}

static bool
has_uncommitted_work(const Pipeline *pipeline)
{
	return consumer_load(pipeline->consumer).messages > 0 || read_progress(pipeline)->has_news ||
	       committer_has_journal(pipeline->committer);
}

/* How long until the next commit is due, or MAX_SLEEP_MS if there is nothing to commit. */
static int64
commit_wait_ms(const Pipeline *pipeline)
{
	const Committer *committer = pipeline->committer;
	CounterLoad load = consumer_load(pipeline->consumer);
	int64 waited = clock_ms() - committer->committed_ms;

	if (!is_loaded(pipeline))
		return MAX_SLEEP_MS;
	if (load.is_full || orders_are_rewinding(pipeline->orders) ||
	    read_progress(pipeline)->has_changes || (load.messages > 0 && pipeline->memory.exhausted))
		return 0;
	if (can_count(pipeline) && tables_are_ready(pipeline->tables))
		return 0;
	if (people_hold_counts(pipeline->people) && people_pace(pipeline) == PEOPLE_LIVE)
		return 0;
	if (can_count(pipeline) && inbox_has_results(pipeline->inbox))
		return 0;
	if (can_count(pipeline) && feeds_have_rows(&pipeline->feeds))
		return sync_is_waiting(&pipeline->sync) || !feeds_reached_marks(&pipeline->feeds)
		           ? 0
		           : LIVE_COMMIT_MS - waited;
	if (load.counted > 0 && has_backlog(pipeline))
		return BACKLOG_COMMIT_MS - waited;
	if (load.counted > 0)
		return (waited < LIVE_COMMIT_MS || load.counted >= QUIET_EVENTS ? LIVE_COMMIT_MS
		                                                                : QUIET_COMMIT_MS) -
		       waited;
	if (can_count(pipeline) && committer->replaying && read_progress(pipeline)->caught_up &&
	    !awaits_messages(pipeline))
		return 0;
	return has_uncommitted_work(pipeline) ? committer_apply_wait_ms(committer) : MAX_SLEEP_MS;
}

static bool
load_step(Pipeline *pipeline)
{
	if (scoreboard_must_turn(pipeline->scoreboard))
	{
		apply_journal(pipeline);
		scoreboard_turn(pipeline->scoreboard);
		upkeep_note_turn(pipeline->upkeep);
		return true;
	}
	if (pipeline->memory.exhausted ||
	    (is_loaded(pipeline) && !scoreboard_is_loading(pipeline->scoreboard)))
		return false;

	if (!catalog_is_loaded(pipeline->scoreboard->catalog))
		catalog_load_some(pipeline->scoreboard->catalog);
	else if (scoreboard_is_loading(pipeline->scoreboard))
		scoreboard_load_some(pipeline->scoreboard);
	else
	{
		transaction_begin(pipeline->worker);
		id_log_load_some(pipeline->ids);
		transaction_commit_async(pipeline->worker);
	}
	return true;
}

/* Returns why some of a sync's events won't be counted until a user steps in, or NULL. */
static const char *
sync_failure(const Pipeline *pipeline)
{
	const ConsumerStatus *status = consumer_status(pipeline->consumer);
	const Transformer *awaited = inbox_awaits(pipeline->inbox);

	if (status->reach == REACH_FAILED)
		return pstrdup(status->why);
	return awaited && transformer_is_unusable(awaited) ? transformer_trouble(awaited)
	                                                   : tables_failure(pipeline->tables);
}

/*
 * Returns what keeps a sync's events from being counted, or NULL if there is no more to wait for.
 */
static const char *
sync_obstacle(const Pipeline *pipeline)
{
	const ConsumerStatus *status = consumer_status(pipeline->consumer);
	const Transformer *awaited = inbox_awaits(pipeline->inbox);

	if (status->reach == REACH_WAITING)
		return status->why;
	if (sync_failure(pipeline) != NULL)
		return NULL;
	if (awaited != NULL)
		return transformer_trouble(awaited) ? transformer_trouble(awaited)
		                                    : "rejected messages are being transformed again";
	if (tables_obstacle(pipeline->tables) != NULL)
		return tables_obstacle(pipeline->tables);
	if (pipeline->committer->replaying)
		return "a replay has not caught up";
	return feeds_reached_marks(&pipeline->feeds) ? NULL
	                                             : "recorded events or changes to items are left";
}

static bool
count_step(Pipeline *pipeline)
{
	consumer_step(pipeline->consumer, can_count(pipeline));
	pipeline->had_backlog |= has_backlog(pipeline);

	/* The next commit is left to a sync that is ready for it, or it might never get its turn. */
	if (pipeline->sync.stage == SYNC_COUNTING && sync_obstacle(pipeline) == NULL)
		return false;
	if (commit_wait_ms(pipeline) > 0 || !consumer_prepare(pipeline->consumer))
		return false;
	commit(pipeline, (CommitOptions){0});
	return true;
}

static bool
publish_step(Pipeline *pipeline)
{
	PipelineState state = {.sequence = pipeline->committer->sequence,
	                       .sync_is_waiting = sync_is_waiting(&pipeline->sync),
	                       .has_backlog = has_backlog(pipeline)};

	return !pipeline->committer->replaying && publisher_step(pipeline->publisher, state);
}

static bool
count_for_sync(Pipeline *pipeline)
{
	ConsumerStatus status = *consumer_status(pipeline->consumer);
	const char *obstacle = sync_obstacle(pipeline);
	const char *failure = sync_failure(pipeline);

	if (obstacle != NULL)
		sync_explain(&pipeline->sync, obstacle);
	if (obstacle != NULL || !consumer_prepare(pipeline->consumer))
		return false;

	consumer_end_sync(pipeline->consumer);
	if (has_uncommitted_work(pipeline))
		commit(pipeline, (CommitOptions){.must_apply = true, .must_confirm = true});
	if (scoreboard_leaders_are_stale(pipeline->scoreboard))
		scoreboard_choose_leaders(pipeline->scoreboard);
	trouble_clear(pipeline->worker, TROUBLE_WORKER);

	if (failure != NULL)
		sync_answer(&pipeline->sync, failure);
	else
	{
		sync_note_counted(&pipeline->sync, pipeline->committer->sequence,
		                  status.reach == REACH_HELD ? status.why
		                                             : tables_warning(pipeline->tables));
		people_demand(pipeline->people);
		if (people_met_demand(pipeline->people))
			publisher_demand(pipeline->publisher);
		else
			sync_await_people(&pipeline->sync);
	}
	return true;
}

/* Some of the sync's events were held until their windows' users had been loaded. */
static bool
release_for_sync(Pipeline *pipeline)
{
	if (!people_met_demand(pipeline->people))
		return false;
	apply_journal(pipeline);
	if (scoreboard_leaders_are_stale(pipeline->scoreboard))
		scoreboard_choose_leaders(pipeline->scoreboard);
	sync_note_released(&pipeline->sync, pipeline->committer->sequence);
	publisher_demand(pipeline->publisher);
	return true;
}

static bool
sync_step(Pipeline *pipeline)
{
	Sync *sync = &pipeline->sync;

	if (!sync_is_asked(sync) || !(is_loaded(pipeline) || pipeline->memory.exhausted))
		return false;
	if (pipeline->memory.exhausted)
	{
		sync_begin(sync);
		consumer_end_sync(pipeline->consumer);
		sync_answer(sync, sync->slot->troubles[TROUBLE_MEMORY]);
	}
	else if (sync->stage == SYNC_IDLE)
	{
		sync_begin(sync);
		heed_signals(pipeline);
		transformers_doubt_failures(pipeline->worker->transformers);
		consumer_begin_sync(pipeline->consumer);
		mark_feeds(pipeline);
	}
	else if (sync->stage == SYNC_COUNTING)
		return count_for_sync(pipeline);
	else if (sync->stage == SYNC_RELEASING)
		return release_for_sync(pipeline);
	else if (publisher_has_yielded(pipeline->publisher))
		sync_answer(sync, sync->slot->troubles[TROUBLE_KEYS]);
	else if (publisher_met_demand(pipeline->publisher))
		sync_answer(sync, NULL);
	else
		return false;
	return true;
}

static bool
upkeep_step(Pipeline *pipeline)
{
	UpkeepState state = {
		.applied_sequence = pipeline->committer->applied_sequence,
		.read_until = feeds_have_rows(&pipeline->feeds) || awaits_messages(pipeline)
	                      ? DT_NOBEGIN
	                      : read_progress(pipeline)->slowest_time,
		.has_backlog = has_backlog(pipeline) || people_hold_counts(pipeline->people),
		.is_replaying = pipeline->committer->replaying,
		.sync_is_waiting = sync_is_waiting(&pipeline->sync)};

	/* A sync has its own marks to reach, which must not move on. */
	if (clock_ms() >= pipeline->next_mark_ms && !(state.sync_is_waiting && is_loaded(pipeline)))
		mark_feeds(pipeline);
	if (!is_loaded(pipeline))
		return false;

	if (!state.has_backlog && !state.sync_is_waiting && orders_purge_step(pipeline->orders))
		return true;

	UpkeepJob job = upkeep_next_job(pipeline->upkeep, state);

	if (job == UPKEEP_WRITE_HISTORY && consumer_load(pipeline->consumer).messages > 0)
		commit(pipeline, (CommitOptions){.must_apply = true});
	else if (job <= UPKEEP_WRITE_HISTORY)
		apply_journal(pipeline);
	return upkeep_run(pipeline->upkeep, job, state);
}

static void
sleep_until_due(Pipeline *pipeline)
{
	TimestampTz next_turn = scoreboard_next_turn(pipeline->scoreboard);
	int64 timeout = Min(commit_wait_ms(pipeline), MAX_SLEEP_MS);

	/* A turn is put off while a load waits for memory. */
	if (!pipeline->memory.exhausted)
		timeout = Min(timeout, TimestampDifferenceMilliseconds(clock_now(), next_turn));
	publisher_sleep(pipeline->publisher, consumer_socket(pipeline->consumer), Max(timeout, 1));
}

void
pipeline_run(Worker *worker)
{
	Pipeline pipeline = {
		.worker = worker,
		.pass = AllocSetContextCreate(TopMemoryContext, "ranking pass", ALLOCSET_DEFAULT_SIZES),
		.feeds.slot = worker->slot,
		.sync.slot = worker->slot,
		.started_ms = clock_ms()};

	heap_limit_retention();
	slot_report(worker->slot, NULL);
	create_stages(&pipeline);
	for (;;)
	{
		MemoryContextSwitchTo(pipeline.pass);
		MemoryContextReset(pipeline.pass);
		heed_signals(&pipeline);
		if (clock_ms() >= pipeline.next_report_ms)
		{
			trim_users(&pipeline);
			report(&pipeline);
		}

		bool busy = load_step(&pipeline);

		busy |= count_step(&pipeline);
		busy |= transformers_step(worker->transformers);
		busy |= publish_step(&pipeline);
		busy |= sync_step(&pipeline);
		busy |= upkeep_step(&pipeline);
		if (!busy)
			sleep_until_due(&pipeline);
	}
}
