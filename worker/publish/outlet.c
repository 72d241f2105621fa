/* Runs a sheet's rounds: decides what each set is sent, and renews the fresh key at the end. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/redis/keys.h"
#include "common/base/clock.h"
#include "common/base/settings.h"
#include "common/base/arrays.h"
#include "worker/catalog.h"
#include "worker/commit.h"
#include "worker/publish/link.h"
#include "worker/publish/outlet.h"
#include "worker/publish/ownership.h"
#include "worker/publish/set.h"
#include "worker/sync.h"
#include "worker/worker.h"

#define FRESH_MS 5000

/* Enough to keep Redis busy, and no more, so that a large round doesn't delay a small one. */
#define FLIGHT_MEMBERS 8000

/* For a round that nobody is waiting for, as the others queue behind whatever it has sent. */
#define UNHURRIED_FLIGHT_MEMBERS 500

#define PROBES_A_ROUND 200

Outlet *
outlet_create(Sheet *sheet)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "ranking outlet", ALLOCSET_DEFAULT_SIZES);
	Outlet *outlet = MemoryContextAllocZero(context, sizeof(Outlet));

	outlet->context = context;
	outlet->round_context = AllocSetContextCreate(context, "ranking round", ALLOCSET_DEFAULT_SIZES);
	outlet->sheet = sheet;
	return outlet;
}

/* A rolling window's key is its predecessor's until the step. */
static bool
stays_staged(const Outlet *outlet)
{
	return outlet->sheet->upcoming && period_rolls(outlet->sheet->window.period);
}

bool
outlet_needs_repair(const Outlet *outlet)
{
	return !outlet->is_whole || outlet->set_count < catalog_set_count() ||
	       outlet->is_staged != stays_staged(outlet);
}

bool
outlet_is_unhurried(const Outlet *outlet)
{
	return outlet->sheet->upcoming && !sync_is_waiting();
}

/* How many of the next writes are for this set and can go in one command. */
static int
next_run(Outlet *outlet, uint32 set)
{
	const Write *writes = outlet->round.writes;
	uint32 first = outlet->next_write;
	uint32 end = first;

	round_sort(&outlet->round, first + COMMAND_MEMBERS);
	while (end < outlet->round.count && end - first < COMMAND_MEMBERS && writes[end].set == set &&
	       write_removes(&writes[end]) == write_removes(&writes[first]))
		end++;
	return (int) (end - first);
}

/* Sends the next command of the set that the round has reached, or moves on to the next set. */
static void
advance(Outlet *outlet, RedisCommand *command)
{
	uint32 number = outlet->next_set;
	Set *set = outlet->sets[number];
	int run = next_run(outlet, number);
	bool probed =
		number == WHOLE_BOARD || (number >= outlet->probe_from && number < outlet->probe_to);

	if (set->state == SET_EMPTIED)
		set_send_stage(set, command, run > 0);
	else if (run > 0)
	{
		if (set->state != SET_ABSENT)
			set_send_writes(set, command, &outlet->round.writes[outlet->next_write], run);
		outlet->next_write += run;
	}
	else if (set->state == SET_STAGED && !outlet->is_staged)
		set_send_install(set, command);
	else if (set->state == SET_ADOPTED)
		set_send_confirm(set, command);
	else if (set->state != SET_ABSENT && probed && !set->touched)
		set_send_writes(set, command, NULL, 0);
	else
		outlet->next_set++;
}

static void
finish_round(Outlet *outlet)
{
	if (outlet->is_whole)
	{
		outlet->demand_met = outlet->demand;
		outlet->has_lost = false;
	}
	outlet->sending = outlet->stamping = false;
	outlet->finished_ms = clock_ms();
	MemoryContextReset(outlet->round_context);
}

static void
take_fresh_reply(const redisReply *reply, void *context)
{
	Outlet *outlet = context;

	outlet->unanswered--;
	if (link_accepts(reply))
		finish_round(outlet);
}

static void
stamp_round(Outlet *outlet, RedisCommand *command)
{
	/* If nothing has changed since it was frozen, the round is complete as of now. */
	bool current = outlet->sheet->column.change_count == 0;
	int64 fresh_for = FRESH_MS - (current ? 0 : clock_ms() - outlet->started_ms);

	if (!outlet->is_whole || outlet->is_staged || fresh_for <= 0)
	{
		finish_round(outlet);
		return;
	}

	redis_begin(command, "SET");
	redis_add_key(command, text_of(fresh_key(MyWorker->board, outlet->sheet->window)));
	redis_add(command, text_of(psprintf(UINT64_FORMAT " " INT64_FORMAT, link_generation(),
	                                    outlet->sequence)));
	redis_add(command, text_of("PX"));
	redis_add_int(command, fresh_for);
	redis_send(LinkClient, command, take_fresh_reply, outlet);
	outlet->unanswered++;
	outlet->stamping = true;
}

bool
outlet_send(Outlet *outlet)
{
	RedisCommand command = {0};
	int unanswered = outlet->unanswered;
	int flight = outlet_is_unhurried(outlet) ? UNHURRIED_FLIGHT_MEMBERS : FLIGHT_MEMBERS;

	if (!outlet->sending || outlet->stamping)
		return false;

	while (outlet->next_set < outlet->set_count && outlet->in_flight < flight)
		advance(outlet, &command);
	if (outlet->unanswered > 0)
		return outlet->unanswered > unanswered;

	stamp_round(outlet, &command);
	return true;
}

static void
add_new_sets(Outlet *outlet)
{
	array_reserve(outlet->context, outlet->sets, outlet->set_capacity, catalog_set_count());
	for (; outlet->set_count < catalog_set_count(); outlet->set_count++)
	{
		char *key =
			set_key(MyWorker->board, outlet->sheet->window, catalog_segment(outlet->set_count));
		Set *set = MemoryContextAlloc(outlet->context, sizeof(Set));

		*set = (Set){outlet, MemoryContextStrdup(outlet->context, key),
		             MemoryContextStrdup(outlet->context, stamp_key(key))};
		outlet->sets[outlet->set_count] = set;
	}
}

/* In real time, which is Redis's. */
static int64
expiry_of(Window window)
{
	TimestampTz expiry = window_after(MyWorker->board->zone, window).end;

	if (period_rolls(window.period))
		expiry = clock_now() +
		         2 * (period_unit(window.period) == PERIOD_HOUR ? USECS_PER_HOUR : USECS_PER_DAY);
	return timestamp_to_unix_ms(expiry) - (int64) ranking_clock_offset * 1000;
}

/* Segments take turns at being checked, in rounds that have time for it. */
static void
choose_probes(Outlet *outlet)
{
	int64 now = clock_ms();

	outlet->probe_from = outlet->probe_to < outlet->set_count ? outlet->probe_to : 0;
	outlet->probe_to = outlet->probe_from;
	if (outlet->demand > outlet->demand_met)
	{
		outlet->probe_from = 0;
		outlet->probe_to = outlet->set_count;
	}
	else if (now / 1000 != outlet->started_ms / 1000)
		outlet->probe_to += PROBES_A_ROUND;
	outlet->started_ms = now;
}

void
outlet_start_round(Outlet *outlet, uint64 demand)
{
	add_new_sets(outlet);

	bool *refill = palloc(outlet->set_count);

	for (uint32 i = 0; i < outlet->set_count; i++)
	{
		Set *set = outlet->sets[i];

		/* A segment with no items left may still have its old members in Redis. */
		refill[i] =
			set->state == SET_ABSENT && (catalog_set_has_items(i) || ownership_has(set->key));
		if (refill[i])
			set->state = SET_EMPTIED;
		set->touched = false;
	}

	outlet->demand = demand;
	choose_probes(outlet);
	if (outlet->has_lost)
		outlet->repaired_ms = outlet->started_ms;
	outlet->round = round_freeze(outlet->sheet, refill, outlet->round_context);
	outlet->sequence = commit_sequence();
	outlet->expiry_ms = expiry_of(outlet->sheet->window);
	outlet->is_staged = stays_staged(outlet);
	outlet->next_set = outlet->next_write = 0;
	outlet->sending = outlet->is_whole = true;
}
