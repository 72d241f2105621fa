/* Follows the scoreboard's windows, and decides when each has its next update. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/arrays.h"
#include "worker/publish/publisher.h"
#include "worker/publish/window_publisher.h"

#define HEARTBEAT_MS 1000
#define UPCOMING_REST_MS 500
#define LARGE_UPDATE 100000

/* Sets that are evicted as fast as they are built must not keep Redis and the worker spinning. */
#define REPAIR_INTERVAL_MS 1000

/*
 * During a backlog most scores will change again at once, so updates are spaced to give Redis about
 * a tenth of the time that it would otherwise take.
 */
#define BACKLOG_CHANGES_A_MS 50
#define MAX_BACKLOG_REST_MS 30000

/*
 * An update takes several exchanges with Redis, all under a lease that one slow commit can outlast.
 * So after a long pause between steps, a step may go on for as long as the pause was.
 */
#define LONG_PAUSE_MS 200
#define LONG_BACKLOG_PAUSE_MS (LEASE_MS / 2)
#define MAX_STEP_MS 3000

struct Publisher
{
	Worker *worker;
	Scoreboard *scoreboard;
	MemoryContext context;
	PipelineState state;

	Claim claim;
	Link link;
	OwnedKeys owned;

	List *windows; /* a WindowPublisher for each of the scoreboard's windows, in its order */
	List *retired; /* those of earlier windows, to which replies may still refer */
	uint64 turns;  /* of the scoreboard, and the link's generation, when windows was made */
	uint64 generation;

	uint64 demand;
	bool must_sweep;
	int64 paused_ms; /* when the last step ended, plus the time slept since */
};

Publisher *
publisher_create(Worker *worker, Scoreboard *scoreboard)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "ranking publisher", ALLOCSET_DEFAULT_SIZES);
	Publisher *publisher = MemoryContextAlloc(context, sizeof(Publisher));

	*publisher = (Publisher){
		.worker = worker, .scoreboard = scoreboard, .context = context, .paused_ms = clock_ms()};
	link_init(&publisher->link, worker, &publisher->claim);
	if (scoreboard->keeps_scores)
	{
		claim_load(&publisher->claim, worker);
		owned_keys_load(&publisher->owned, worker, &publisher->link, context);
	}
	return publisher;
}

/* Removes the publisher of these scores from a list and returns it, or makes one. */
static WindowPublisher *
take_window(Publisher *publisher, List **windows, WindowScores *scores)
{
	ListCell *cell;

	foreach (cell, *windows)
	{
		WindowPublisher *window = lfirst(cell);

		if (window->serial == scores->serial)
		{
			*windows = list_delete_cell(*windows, cell);
			return window;
		}
	}
	return window_publisher_create(publisher->context, scores, &publisher->owned);
}

static void
follow_scoreboard(Publisher *publisher)
{
	MemoryContext caller = MemoryContextSwitchTo(publisher->context);
	List *old = publisher->windows;
	ListCell *cell;

	publisher->windows = NIL;
	foreach (cell, publisher->scoreboard->windows)
		publisher->windows =
			lappend(publisher->windows, take_window(publisher, &old, lfirst(cell)));
	foreach (cell, old)
		window_publisher_retire(lfirst(cell));
	publisher->retired = list_concat(publisher->retired, old);
	list_free(old);
	publisher->turns = publisher->scoreboard->turns;
	publisher->must_sweep = true;
	MemoryContextSwitchTo(caller);
}

/* Frees all of a list's windows, or only those that expect no reply. */
static void
free_windows(List **windows, bool all)
{
	ListCell *cell;

	foreach (cell, *windows)
	{
		WindowPublisher *window = lfirst(cell);

		if (all || window->group.unanswered == 0)
		{
			MemoryContextDelete(window->context);
			*windows = foreach_delete_current(*windows, cell);
		}
	}
}

/* Left in place, half-built sets would keep Redis full for all its clients until they expired. */
static void
unlink_staged_sets(Publisher *publisher)
{
	ListCell *cell;

	foreach (cell, publisher->scoreboard->windows)
	{
		const WindowScores *scores = lfirst(cell);
		const Catalog *catalog = scores->catalog;

		for (uint32 set = 0; set < catalog_set_count(catalog); set++)
			if (catalog_set_has_items(catalog, set))
				set_unlink_staging(&publisher->link, window_set_key(scores, set),
				                   scores->id.window);
	}
}

/* Nothing that was known about Redis holds in another generation. */
static void
follow_link(Publisher *publisher)
{
	Link *link = &publisher->link;

	link_pump(link);
	if (link_take_overflow(link))
		unlink_staged_sets(publisher);
	free_windows(&publisher->retired, publisher->generation != link->generation);
	if (publisher->generation == link->generation)
		return;

	publisher->generation = link->generation;
	free_windows(&publisher->windows, true);
	follow_scoreboard(publisher);
	if (link->generation != 0)
		owned_keys_restart(&publisher->owned);
}

/*
 * Sets of an earlier list, prefix, period or segment would otherwise stay, stale, until they
 * expire. The segments of a list's groups are not known until its catalog is loaded.
 */
static void
sweep(Publisher *publisher)
{
	ListCell *cell;

	foreach (cell, scoreboard_catalogs(publisher->scoreboard))
		if (!catalog_is_loaded(lfirst(cell)))
			return;
	foreach (cell, publisher->windows)
		window_publisher_keep_sets(lfirst(cell));
	owned_keys_sweep(&publisher->owned);
	publisher->must_sweep = false;
}

static bool
update_is_due(const Publisher *publisher, const WindowPublisher *window)
{
	const WindowScores *scores = window->scores;
	uint32 changes = scores->column.change_count;
	int64 rested = clock_ms() - window->finished_ms;

	if (!scores->loaded || window->update.is_sending)
		return false;
	if (window->group.has_lost && window->repaired_ms != 0 &&
	    clock_ms() - window->repaired_ms < REPAIR_INTERVAL_MS)
		return false;

	/* During a backlog, nearly every commit brings some audience a new set. */
	bool builds = window_publisher_must_build(window) &&
	              !(publisher->state.has_backlog && scores->audiences != NULL && changes > 0);

	if (publisher->demand > window->demand_met || builds ||
	    window->revision_met != scores->id.list->board->revision)
		return true;
	if (changes == 0)
		return rested >= HEARTBEAT_MS;
	if (publisher->state.has_backlog)
		return rested >= Min(changes / BACKLOG_CHANGES_A_MS, MAX_BACKLOG_REST_MS);
	return !scores->upcoming || rested >= UPCOMING_REST_MS;
}

static bool
awaits_permission(const WindowPublisher *window)
{
	return window_publisher_must_build(window) && !window->may_build;
}

static bool
needs_permission(const Publisher *publisher)
{
	ListCell *cell;

	foreach (cell, publisher->windows)
		if (awaits_permission(lfirst(cell)) && update_is_due(publisher, lfirst(cell)))
			return publisher->generation != 0;
	return false;
}

/*
 * drop_board deletes the sets before it commits, and they must not be put back meanwhile. So sets
 * are only built after a transaction has shown that the board stands.
 */
static void
permit_building(Publisher *publisher)
{
	ListCell *cell;

	transaction_begin(publisher->worker);
	transaction_commit(publisher->worker);
	foreach (cell, publisher->windows)
	{
		WindowPublisher *window = lfirst(cell);

		window->may_build = update_is_due(publisher, window) && window_publisher_must_build(window);
	}
}

static bool
is_urgent(const Publisher *publisher, const WindowPublisher *window)
{
	return !window->scores->upcoming || publisher->state.sync_is_waiting;
}

static bool
sends_large_update(const Publisher *publisher, const WindowPublisher *window)
{
	return window->update.list.count >= LARGE_UPDATE && is_urgent(publisher, window);
}

/*
 * Redis writes two large sets faster one after the other than together, so large updates take
 * turns. No update waits for a much larger one.
 */
static bool
waits_for_another(const Publisher *publisher, const WindowPublisher *window)
{
	ListCell *cell;

	if (!sends_large_update(publisher, window))
		return false;
	foreach (cell, publisher->windows)
	{
		const WindowPublisher *other = lfirst(cell);

		if (sends_large_update(publisher, other) &&
		    other->update.started_ms < window->update.started_ms &&
		    other->update.list.count / 2 <= window->update.list.count)
			return true;
	}
	return false;
}

static void
start_update(Publisher *publisher, WindowPublisher *window)
{
	if (window->group.has_lost)
		owned_keys_repeat_deletes(&publisher->owned);
	window_publisher_start(window, publisher->state.sequence, publisher->demand);
}

/* Freezing a large window takes a while, so only one update is started at a time. */
static bool
send_updates(Publisher *publisher)
{
	bool started = false;
	bool sent = false;
	ListCell *cell;

	foreach (cell, publisher->windows)
	{
		WindowPublisher *window = lfirst(cell);

		if (!started && update_is_due(publisher, window) && !awaits_permission(window))
		{
			start_update(publisher, window);
			started = true;
		}
		if (!waits_for_another(publisher, window))
			sent |= window_publisher_send(window, is_urgent(publisher, window));
	}
	return sent;
}

/* Whether every window has had an update, since that demand, that left all its sets whole. */
static bool
all_are_whole(const Publisher *publisher, uint64 demand)
{
	ListCell *cell;

	foreach (cell, publisher->windows)
	{
		const WindowPublisher *window = lfirst(cell);

		if (window->group.has_lost || window->demand_met < demand ||
		    window->revision_met != publisher->scoreboard->board->revision)
			return false;
	}
	return true;
}

/* Takes Redis's replies and sends more. Returns whether it sent anything. */
static bool
exchange(Publisher *publisher)
{
	follow_link(publisher);
	if (!link_is_up(&publisher->link))
		return false;
	if (publisher->must_sweep)
		sweep(publisher);

	bool sent = send_updates(publisher);

	if (all_are_whole(publisher, 0))
	{
		link_note_success(&publisher->link);
		claim_end_take_over(&publisher->claim);
	}
	return sent;
}

/* Goes on until there is nothing left to send or to wait for, or the time is up. */
static void
exchange_until(Publisher *publisher, int64 deadline_ms)
{
	RedisClient *client = publisher->link.client;

	while (clock_ms() < deadline_ms)
	{
		if (exchange(publisher))
			continue;
		if (redis_unanswered(client) == 0)
			return;
		redis_sleep(client, PGINVALID_SOCKET, Max(deadline_ms - clock_ms(), 0));
	}
}

static void
free_unused_items(Publisher *publisher, Catalog *catalog)
{
	bool *needed = array_resize(CurrentMemoryContext, NULL, 0, catalog->items.count);
	List *windows = NIL;
	ListCell *cell;

	foreach (cell, publisher->windows)
		if (((WindowPublisher *) lfirst(cell))->scores->catalog == catalog)
			windows = lappend(windows, lfirst(cell));
	foreach (cell, windows)
		window_publisher_flag_items(lfirst(cell), needed);

	uint32 *numbers = scoreboard_free_items(publisher->scoreboard, catalog, needed);

	if (numbers != NULL)
		foreach (cell, windows)
			window_publisher_renumber(lfirst(cell), numbers);
}

static bool
publish(Publisher *publisher)
{
	bool busy = true;

	if (needs_permission(publisher))
		permit_building(publisher);

	int64 pause = clock_ms() - publisher->paused_ms;

	if (pause >= (publisher->state.has_backlog ? LONG_BACKLOG_PAUSE_MS : LONG_PAUSE_MS))
		exchange_until(publisher, clock_ms() + Min(pause, MAX_STEP_MS));
	else
		busy = exchange(publisher);
	publisher->paused_ms = clock_ms();

	owned_keys_save(&publisher->owned);
	claim_save(&publisher->claim);
	return busy || needs_permission(publisher);
}

bool
publisher_step(Publisher *publisher, PipelineState state)
{
	ListCell *cell;

	/* Any earlier, a sweep would take the sets that are about to be published for stale ones. */
	if (!catalog_is_loaded(publisher->scoreboard->catalog) || publisher->scoreboard->turns == 0)
		return false;

	publisher->state = state;
	if (publisher->turns != publisher->scoreboard->turns)
		follow_scoreboard(publisher);
	foreach (cell, scoreboard_catalogs(publisher->scoreboard))
		if (scoreboard_should_free_items(publisher->scoreboard, lfirst(cell)))
			free_unused_items(publisher, lfirst(cell));
	return publisher->scoreboard->keeps_scores && publish(publisher);
}

void
publisher_sleep(Publisher *publisher, pgsocket other, long timeout_ms)
{
	int64 began = clock_ms();

	/* Any reply from Redis ends the sleep, so it is no part of the pause between steps. */
	redis_sleep(publisher->link.client, other, timeout_ms);
	publisher->paused_ms += clock_ms() - began;
}

Work
publisher_work(const Publisher *publisher)
{
	const WindowPublisher *longest = NULL;
	int64 large_writes = 0; /* which the others may be waiting behind */
	ListCell *cell;

	if (publisher->turns != publisher->scoreboard->turns)
		return (Work){.waiting = false};
	foreach (cell, publisher->windows)
	{
		const WindowPublisher *window = lfirst(cell);

		if (sends_large_update(publisher, window))
			large_writes += window->update.next_write;
		if ((window->update.is_sending || update_is_due(publisher, window)) &&
		    (longest == NULL || window->finished_ms < longest->finished_ms))
			longest = window;
	}
	if (longest == NULL)
		return (Work){.waiting = false};
	return (Work){true, longest->finished_ms + longest->update.next_write +
	                        longest->update.next_set + large_writes};
}

void
publisher_demand(Publisher *publisher)
{
	publisher->demand++;
}

bool
publisher_met_demand(const Publisher *publisher)
{
	const Scoreboard *scoreboard = publisher->scoreboard;

	if (!scoreboard->keeps_scores)
		return true;
	if (scoreboard_is_loading(scoreboard) || scoreboard_must_turn(scoreboard) ||
	    publisher->turns != scoreboard->turns)
		return false;
	return publisher->generation != 0 && !publisher->must_sweep &&
	       publisher->owned.unanswered_deletes == 0 && all_are_whole(publisher, publisher->demand);
}

bool
publisher_has_yielded(const Publisher *publisher)
{
	return claim_has_yielded(&publisher->claim);
}
