/* Decides when each sheet has its next round. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/redis/keys.h"
#include "worker/catalog.h"
#include "worker/publish/link.h"
#include "worker/publish/outlet.h"
#include "worker/publish/ownership.h"
#include "worker/publish/publisher.h"
#include "worker/worker.h"

#define HEARTBEAT_MS 1000
#define UPCOMING_REST_MS 500
#define LARGE_ROUND 100000

/* Sets that are evicted as fast as they are built must not keep Redis and the worker spinning. */
#define REPAIR_INTERVAL_MS 1000

/*
 * During a backlog most scores will change again at once, so rounds are spaced to give Redis about
 * a tenth of the time that it would otherwise take.
 */
#define BACKLOG_CHANGES_A_MS 50
#define MAX_BACKLOG_REST_MS 30000

static uint64 generation;
static uint64 demand;
static bool must_sweep;

/* Outlets of dropped sheets, which replies may still refer to. */
static List *draining;

void
publisher_start(void)
{
	ownership_load();
	link_start();
}

void
publisher_sleep(pgsocket other, long timeout_ms)
{
	redis_sleep(LinkClient, other, timeout_ms);
}

void
publisher_drop(Sheet *sheet)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (sheet->outlet != NULL)
	{
		sheet->outlet->sheet = NULL;
		draining = lappend(draining, sheet->outlet);
	}
	sheet->outlet = NULL;
	MemoryContextSwitchTo(caller);
}

void
publisher_note_turn(void)
{
	must_sweep = true;
}

static void
free_drained(bool all)
{
	ListCell *cell;

	foreach (cell, draining)
	{
		Outlet *outlet = lfirst(cell);

		if (all || outlet->unanswered == 0)
		{
			MemoryContextDelete(outlet->context);
			draining = foreach_delete_current(draining, cell);
		}
	}
}

/* Left in place, half-built sets would keep Redis full for all its clients until they expired. */
static void
unlink_staged_sets(void)
{
	RedisCommand command = {0};
	ListCell *cell;

	foreach (cell, scoreboard_sheets())
		for (uint32 set = 0; set < catalog_set_count(); set++)
		{
			Window window = ((Sheet *) lfirst(cell))->window;
			char *staging =
				staging_key(set_key(MyWorker->board, window, catalog_segment(set)), window);

			redis_begin(&command, "UNLINK");
			redis_add_key(&command, text_of(staging));
			redis_add_key(&command, text_of(stamp_key(staging)));
			redis_send(LinkClient, &command, NULL, NULL);
		}
}

/* Nothing that was known about Redis holds in another generation. */
static void
follow_link(void)
{
	ListCell *cell;

	link_pump();
	if (link_take_overflow())
		unlink_staged_sets();

	bool changed = generation != link_generation();

	if (changed)
		foreach (cell, scoreboard_sheets())
			publisher_drop(lfirst(cell));
	free_drained(changed);
	generation = link_generation();
}

/* Sets of an earlier prefix, period or segment would otherwise stay, stale, until they expire. */
static void
sweep(void)
{
	ListCell *cell;

	foreach (cell, scoreboard_sheets())
	{
		Sheet *sheet = lfirst(cell);

		for (uint32 set = 0; set < catalog_set_count(); set++)
			if (catalog_set_has_items(set) || sheet->outlet != NULL)
				ownership_keep(set_key(MyWorker->board, sheet->window, catalog_segment(set)));
	}
	ownership_sweep(LinkClient);
	must_sweep = false;
}

static bool
round_is_due(const Outlet *outlet, bool backlog)
{
	uint32 changes = outlet->sheet->column.change_count;
	int64 rested = clock_ms() - outlet->finished_ms;

	if (outlet->has_lost && outlet->repaired_ms != 0 &&
	    clock_ms() - outlet->repaired_ms < REPAIR_INTERVAL_MS)
		return false;
	if (demand > outlet->demand_met || outlet_needs_repair(outlet))
		return true;
	if (changes == 0)
		return rested >= HEARTBEAT_MS;
	if (backlog)
		return rested >= Min(changes / BACKLOG_CHANGES_A_MS, MAX_BACKLOG_REST_MS);
	return !outlet->sheet->upcoming || rested >= UPCOMING_REST_MS;
}

/* Whether every sheet has been through a round, since that demand, that left all its sets whole. */
static bool
all_are_whole(uint64 since)
{
	ListCell *cell;

	foreach (cell, scoreboard_sheets())
	{
		const Outlet *outlet = ((Sheet *) lfirst(cell))->outlet;

		if (outlet == NULL || outlet->finished_ms == 0 || outlet->has_lost ||
		    outlet->demand_met < since)
			return false;
	}
	return true;
}

/*
 * drop_board deletes the sets before it commits, so none is built while it has the worker lock.
 * The wait may outlast the lease.
 */
static bool
may_build_sets(void)
{
	transaction_begin(MyWorker);
	transaction_commit(MyWorker);
	return link_is_up();
}

static bool
sends_large_round(const Outlet *outlet)
{
	return outlet != NULL && outlet->sending && outlet->round.count >= LARGE_ROUND &&
	       !outlet_is_unhurried(outlet);
}

/* Redis writes two large sets faster in turn than together. None waits for a much larger one. */
static bool
waits_its_turn(const Outlet *outlet)
{
	ListCell *cell;

	if (!sends_large_round(outlet))
		return false;
	foreach (cell, scoreboard_sheets())
	{
		const Outlet *other = ((Sheet *) lfirst(cell))->outlet;

		if (sends_large_round(other) && other->started_ms < outlet->started_ms &&
		    other->round.count / 2 <= outlet->round.count)
			return true;
	}
	return false;
}

/* Freezing a large sheet takes a while, so only one round starts in a step. */
static bool
tend_sheets(bool backlog)
{
	bool started = false;
	bool sent = false;
	ListCell *cell;

	foreach (cell, scoreboard_sheets())
	{
		Sheet *sheet = lfirst(cell);

		if (!sheet->loaded)
			continue;
		if (sheet->outlet == NULL)
			sheet->outlet = outlet_create(sheet);
		if (!started && !sheet->outlet->sending && round_is_due(sheet->outlet, backlog))
		{
			if (outlet_needs_repair(sheet->outlet) && !may_build_sets())
				break;
			outlet_start_round(sheet->outlet, demand);
			started = true;
		}
		if (!waits_its_turn(sheet->outlet))
			sent |= outlet_send(sheet->outlet);
	}
	return sent;
}

bool
publisher_step(bool backlog)
{
	bool sent = false;

	follow_link();
	if (link_is_up())
	{
		if (must_sweep)
			sweep();
		sent = tend_sheets(backlog);
		if (all_are_whole(0))
		{
			link_note_success();
			ownership_end_take_over();
		}
	}
	ownership_save();
	return sent;
}

Work
publisher_work(bool backlog)
{
	int64 longest_since = PG_INT64_MAX;
	int64 its_writes = 0;
	int64 large_writes = 0; /* which the others may be waiting their turn behind */
	ListCell *cell;

	foreach (cell, scoreboard_sheets())
	{
		const Sheet *sheet = lfirst(cell);
		const Outlet *outlet = sheet->outlet;

		if (!sheet->loaded)
			continue;
		if (outlet == NULL)
			return (Work){.waiting = true};
		if (sends_large_round(outlet))
			large_writes += outlet->next_write;
		if ((outlet->sending || round_is_due(outlet, backlog)) &&
		    outlet->finished_ms < longest_since)
		{
			longest_since = outlet->finished_ms;
			its_writes = (int64) outlet->next_write + outlet->next_set;
		}
	}
	if (longest_since == PG_INT64_MAX)
		return (Work){.waiting = false};
	return (Work){true, longest_since + its_writes + large_writes};
}

void
publisher_demand(void)
{
	demand++;
}

bool
publisher_met_demand(void)
{
	return generation != 0 && !must_sweep && all_are_whole(demand);
}
