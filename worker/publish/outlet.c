/* Turns a round into commands, and follows what becomes of each set. */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "utils/memutils.h"

#include "extension/keys.h"
#include "extension/settings.h"
#include "extension/store/arrays.h"
#include "worker/catalog.h"
#include "worker/commit.h"
#include "worker/publish/link.h"
#include "worker/publish/outlet.h"
#include "worker/publish/ownership.h"
#include "worker/worker.h"

#define FRESH_MS 5000
#define PREFETCH_DISTANCE 8

/* Small enough that no command holds up Redis's other clients for long. */
#define COMMAND_MEMBERS 500

/* Enough to keep Redis busy, and no more, so that one sheet's large round doesn't delay another's.
 */
#define FLIGHT_MEMBERS 8000
#define COMMAND_WEIGHT 16

#define PROBES_A_ROUND 200

typedef enum SetState
{
	SET_ABSENT,  /* nothing in Redis can be relied on */
	SET_EMPTIED, /* this round will stage it */
	SET_STAGED,
	SET_ADOPTED, /* being overwritten in place, for want of room to stage it */
	SET_INSTALLED
} SetState;

typedef struct Set
{
	Outlet *outlet;
	char *key;
	char *stamp;
	SetState state;
	int64 sequence;   /* in its stamp, once all that was sent has landed */
	bool touched;     /* in this round */
	bool was_adopted; /* if that fails, it is staged after all */
	int64 written;    /* members, since it was adopted */
} Set;

/* What a reply answers. */
typedef struct Receipt
{
	Set *set;
	int weight;
	bool installs;
} Receipt;

static int64 last_sequence;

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

static void
lose(Set *set)
{
	Outlet *outlet = set->outlet;

	if (set->state == SET_ABSENT || outlet->sheet == NULL)
		return;
	if (!outlet->has_lost && !link_is_cramped())
		trouble_report(TROUBLE_REDIS,
		               "sets in Redis were evicted, flushed or changed, and are being rebuilt");
	set->state = SET_ABSENT;
	outlet->is_whole = false;
	outlet->has_lost = true;
	link_doubt();
}

static void
take_reply(const redisReply *reply, void *context)
{
	Receipt *receipt = context;
	Set *set = receipt->set;

	set->outlet->unanswered--;
	set->outlet->in_flight -= receipt->weight;
	if (!link_accepts(reply))
		return;

	if (reply->integer == VERDICT_FOREIGN)
		ownership_yield(psprintf("Redis key \"%s\" belongs to another writer", set->key));
	else if (reply->integer == VERDICT_LOST)
		lose(set);
	else if (receipt->installs)
		ownership_record(set->key);
}

static void
send_for_set(Set *set, const RedisCommand *command, int members)
{
	Outlet *outlet = set->outlet;
	Receipt *receipt = MemoryContextAlloc(outlet->round_context, sizeof(Receipt));

	*receipt = (Receipt){set, members + COMMAND_WEIGHT,
	                     command->script == &script_install || command->script == &script_confirm};
	set->written += members;
	set->touched = true;
	outlet->unanswered++;
	outlet->in_flight += receipt->weight;
	redis_send(LinkClient, command, take_reply, receipt);
}

static void
add_keys(RedisCommand *command, const Set *set, bool staging)
{
	const char *key = staging ? staging_key(set->key, set->outlet->sheet->window) : set->key;

	redis_add_key(command, text_of(key));
	redis_add_key(command, text_of(staging ? stamp_key(key) : set->stamp));
}

static void
begin_staging_script(RedisCommand *command, RedisScript *script, const Set *set)
{
	redis_begin_script(command, script, 4);
	add_keys(command, set, false);
	add_keys(command, set, true);
	redis_add(command, text_of(MyBoard->owner));
	redis_add_int(command, ownership_right(set->key));
	redis_add_int(command, (int64) link_generation());
	redis_add_int(command, set->sequence);
}

static void
send_stage(RedisCommand *command, Set *set, bool has_members)
{
	bool adopts = link_is_cramped() && has_members && !set->was_adopted && !set->outlet->is_staged;

	set->was_adopted |= adopts;
	set->written = 0;
	set->sequence = ++last_sequence;
	set->state = adopts ? SET_ADOPTED : SET_STAGED;
	begin_staging_script(command, adopts ? &script_adopt : &script_stage, set);
	redis_add_int(command, window_stamp(set->outlet->sheet->window));
	redis_add_int(command, set->outlet->expiry_ms);
	send_for_set(set, command, 0);
}

static void
send_install(RedisCommand *command, Set *set)
{
	set->state = SET_INSTALLED;
	begin_staging_script(command, &script_install, set);
	send_for_set(set, command, 0);
}

static void
send_confirm(RedisCommand *command, Set *set)
{
	set->state = SET_INSTALLED;
	begin_staging_script(command, &script_confirm, set);
	redis_add_int(command, window_stamp(set->outlet->sheet->window));
	redis_add_int(command, set->written);
	send_for_set(set, command, 0);
}

static void
add_members(RedisCommand *command, const Write *writes, int count)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];
	Text score = {digits, 0};

	for (int i = 0; i < count; i++)
	{
		__builtin_prefetch(
			items_key(&ScoreboardItems, writes[Min(i + PREFETCH_DISTANCE, count - 1)].item));
		if (i == 0 || writes[i].score != writes[i - 1].score)
			score.length = double_to_shortest_decimal_bufn(writes[i].score, digits);
		if (!write_removes(&writes[i]))
			redis_add(command, score);
		redis_add(command, items_text(&ScoreboardItems, writes[i].item));
	}
}

/* With no members, this only checks the set and sets its expiry. */
static void
send_writes(RedisCommand *command, Set *set, const Write *writes, int count)
{
	redis_begin_script(command, &script_write, 2);
	add_keys(command, set, set->state == SET_STAGED);
	redis_add_int(command, (int64) link_generation());
	redis_add_int(command, set->sequence);
	if (count > 0)
		set->sequence = ++last_sequence;
	redis_add_int(command, set->sequence);
	redis_add_int(command, set->outlet->expiry_ms);
	redis_add(command, text_of(count > 0 && write_removes(writes) ? "ZREM" : "ZADD"));
	add_members(command, writes, count);
	send_for_set(set, command, count);
}

/* How many of the next writes are for this set and can go in one command. */
static int
next_run(const Outlet *outlet, uint32 set)
{
	const Write *writes = outlet->round.writes;
	uint32 first = outlet->next_write;
	uint32 end = first;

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
		send_stage(command, set, run > 0);
	else if (run > 0)
	{
		if (set->state != SET_ABSENT)
			send_writes(command, set, &outlet->round.writes[outlet->next_write], run);
		outlet->next_write += run;
	}
	else if (set->state == SET_STAGED && !outlet->is_staged)
		send_install(command, set);
	else if (set->state == SET_ADOPTED)
		send_confirm(command, set);
	else if (set->state != SET_ABSENT && probed && !set->touched)
		send_writes(command, set, NULL, 0);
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
	if (outlet->round.count > 0)
		pg_atomic_fetch_add_u64(&MySlot->publications, 1);
	outlet->sending = outlet->stamping = false;
	outlet->finished_ms = worker_ms();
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
	int64 fresh_for = FRESH_MS - (current ? 0 : worker_ms() - outlet->started_ms);

	if (!outlet->is_whole || outlet->is_staged || fresh_for <= 0)
	{
		finish_round(outlet);
		return;
	}

	redis_begin(command, "SET");
	redis_add_key(command, text_of(fresh_key(MyBoard, outlet->sheet->window)));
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

	if (!outlet->sending || outlet->stamping)
		return false;

	while (outlet->next_set < outlet->set_count && outlet->in_flight < FLIGHT_MEMBERS)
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
		char *key = set_key(MyBoard, outlet->sheet->window, catalog_segment(outlet->set_count));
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
	TimestampTz expiry = window_after(MyBoard->zone, window).end;

	if (period_rolls(window.period))
		expiry = clock_now() +
		         2 * (period_unit(window.period) == PERIOD_HOUR ? USECS_PER_HOUR : USECS_PER_DAY);
	return timestamp_to_unix_ms(expiry) - (int64) ranking_clock_offset * 1000;
}

/* Segments take turns at being checked, in rounds that have time for it. */
static void
choose_probes(Outlet *outlet)
{
	int64 now = worker_ms();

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

		refill[i] = set->state == SET_ABSENT && catalog_set_has_items(i);
		if (refill[i])
			set->state = SET_EMPTIED;
		set->touched = false;
	}

	outlet->demand = demand;
	choose_probes(outlet);
	outlet->round = round_freeze(outlet->sheet, refill, outlet->round_context);
	outlet->sequence = commit_sequence();
	outlet->expiry_ms = expiry_of(outlet->sheet->window);
	outlet->is_staged = stays_staged(outlet);
	outlet->next_set = outlet->next_write = 0;
	outlet->sending = outlet->is_whole = true;
}
