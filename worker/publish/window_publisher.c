/* Runs a window's updates: decides what each set is sent, and renews the fresh key at the end. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/arrays.h"
#include "common/base/clock.h"
#include "common/base/settings.h"
#include "common/redis/keys.h"
#include "common/storage/boards.h"
#include "worker/publish/window_publisher.h"

#define FRESH_MS 5000

/* This keeps Redis busy, yet a large update does not delay a small one for long. */
#define URGENT_FLIGHT_MEMBERS 8000

/* Urgent updates queue behind whatever the others have sent. */
#define OTHER_FLIGHT_MEMBERS 500

#define PROBES_A_SECOND 200

WindowPublisher *
window_publisher_create(MemoryContext parent, WindowScores *scores, OwnedKeys *owned)
{
	MemoryContext context = AllocSetContextCreate(parent, "ranking sets", ALLOCSET_DEFAULT_SIZES);
	WindowPublisher *window = MemoryContextAlloc(context, sizeof(WindowPublisher));

	*window = (WindowPublisher){.context = context, .scores = scores, .serial = scores->serial};
	window->group = (SetGroup){
		.link = owned->link,
		.owned = owned,
		.catalog = scores->catalog,
		.window = scores->id.window,
		.name = MemoryContextStrdup(context,
	                                psprintf("%s.%s", database_identity(), scores->id.list->name)),
		.update_context = AllocSetContextCreate(context, "ranking update", ALLOCSET_DEFAULT_SIZES),
	};
	return window;
}

char *
window_set_key(const WindowScores *scores, uint32 set)
{
	return set_key(scores->id, catalog_segment(scores->catalog, set),
	               catalog_audience(scores->catalog, set));
}

void
window_publisher_retire(WindowPublisher *window)
{
	window->scores = NULL;
	window->group.is_retired = true;
}

/* A rolling window's keys are its predecessor's until it opens. */
static bool
must_stay_staged(const WindowPublisher *window)
{
	return window->scores->upcoming && period_rolls(window->group.window.period);
}

bool
window_publisher_must_build(const WindowPublisher *window)
{
	return !window->group.is_whole || window->scores->rescored ||
	       window->update.sets_version != window->group.catalog->sets_version ||
	       window->group.stays_staged != must_stay_staged(window);
}

/* Returns how many of the next writes are for this set and can go in one command. */
static int
next_run(Update *update, uint32 set)
{
	const Write *writes = update->list.writes;
	uint32 first = update->next_write;
	uint32 end = first;

	write_list_sort(&update->list, first + COMMAND_MEMBERS);
	while (end < update->list.count && end - first < COMMAND_MEMBERS && writes[end].set == set &&
	       write_removes(&writes[end]) == write_removes(&writes[first]))
		end++;
	return (int) (end - first);
}

/* Sends the next command for the set that the update has reached. Returns false if it has none. */
static bool
advance_set(Update *update, Set *set, RedisCommand *command)
{
	uint32 number = update->next_set;
	int run = next_run(update, number);
	bool probed =
		number == WHOLE_BOARD || (number >= update->probe_from && number < update->probe_to);

	if (set->state == SET_PENDING)
		set_send_stage(set, command, run > 0);
	else if (run > 0)
	{
		if (set->state != SET_ABSENT)
			set_send_writes(set, command, &update->list.writes[update->next_write], run);
		update->next_write += run;
	}
	else if (set->state == SET_STAGED && !set->group->stays_staged)
		set_send_install(set, command);
	else if (set->state == SET_ADOPTED)
		set_send_confirm(set, command);
	else if (set->state != SET_ABSENT && probed && !set->touched)
		set_send_writes(set, command, NULL, 0);
	else
		return false;
	return true;
}

static void
finish_update(WindowPublisher *window)
{
	Update *update = &window->update;

	Assert(window->group.unanswered == 0 && update->next_write == update->list.count);
	if (window->group.is_whole)
	{
		window->demand_met = update->demand;
		window->revision_met = update->revision;
		window->group.has_lost = false;
	}
	update->is_sending = update->is_stamping = false;
	update->list = (WriteList){0};
	window->finished_ms = clock_ms();
	MemoryContextReset(window->group.update_context);
}

static void
take_fresh_reply(const redisReply *reply, void *context)
{
	WindowPublisher *window = context;

	window->group.unanswered--;
	if (link_accepts(window->group.link, reply, REDIS_REPLY_STATUS))
		finish_update(window);
}

static void
renew_fresh_key(WindowPublisher *window, RedisCommand *command)
{
	SetGroup *group = &window->group;
	Update *update = &window->update;

	/* If nothing has changed since the update was frozen, the sets are complete as of now. */
	bool is_current = window->scores->loaded && window->scores->column.change_count == 0;
	int64 fresh_for = FRESH_MS - (is_current ? 0 : clock_ms() - update->started_ms);

	if (!group->is_whole || group->stays_staged || fresh_for <= 0)
	{
		finish_update(window);
		return;
	}

	redis_begin(command, "SET");
	redis_add_key(command, text_of(fresh_key(window->scores->id, group->catalog->kind)));
	redis_add(command, text_of(psprintf(UINT64_FORMAT " " INT64_FORMAT " " INT64_FORMAT "%s",
	                                    group->link->generation, update->sequence, update->revision,
	                                    group->catalog->lacks_audiences ? AUDIENCES_MISSING : "")));
	redis_add(command, text_of("PX"));
	redis_add_int(command, fresh_for);
	redis_send(group->link->client, command, take_fresh_reply, window);
	group->unanswered++;
	update->is_stamping = true;
}

bool
window_publisher_send(WindowPublisher *window, bool is_urgent)
{
	SetGroup *group = &window->group;
	Update *update = &window->update;
	RedisCommand command = {0};
	int unanswered = group->unanswered;
	int flight = is_urgent ? URGENT_FLIGHT_MEMBERS : OTHER_FLIGHT_MEMBERS;

	if (!update->is_sending || update->is_stamping)
		return false;

	while (update->next_set < window->set_count && group->in_flight < flight)
	{
		Set *set = window->sets[update->next_set];

		if (set == NULL || !advance_set(update, set, &command))
			update->next_set++;
	}
	if (group->unanswered > 0)
		return group->unanswered > unanswered;

	renew_fresh_key(window, &command);
	return true;
}

/*
 * Deletes the sets of segments that are gone, and makes those of new ones. If there has been an
 * update before, a new set's members have all changed since, so no other cell need be read for it.
 */
static void
follow_catalog(WindowPublisher *window, bool was_updated)
{
	const Catalog *catalog = window->group.catalog;

	window->set_count = catalog_set_count(catalog);
	array_reserve(window->context, window->sets, window->set_capacity, window->set_count);
	for (uint32 number = 0; number < window->set_count; number++)
	{
		Set **set = &window->sets[number];
		bool has_items = catalog_set_has_items(catalog, number);
		uint64 serial = catalog_set_serial(catalog, number);

		if (*set != NULL && (!has_items || (*set)->serial != serial))
		{
			set_delete(*set);
			*set = NULL;
		}
		if (*set != NULL || !has_items)
			continue;
		*set = set_create(&window->group, window->context, window_set_key(window->scores, number),
		                  serial);
		(*set)->state = was_updated ? SET_PENDING : SET_ABSENT;
	}
}

/*
 * Returns a SetNeed for each set. New settings change many scores at once, so the sets that they
 * affect are built afresh, and no reader sees old and new scores together.
 */
static uint8 *
plan_sets(WindowPublisher *window)
{
	uint8 *needs = palloc0(window->set_count);

	for (uint32 i = 0; i < window->set_count; i++)
		if (window->sets[i] != NULL)
			needs[i] = window->sets[i]->state == SET_ABSENT ? NEED_ALL_MEMBERS : NEED_CHANGES;
	if (window->scores->rescored)
		write_list_widen_needs(window->scores, needs);

	for (uint32 i = 0; i < window->set_count; i++)
	{
		Set *set = window->sets[i];

		if (set == NULL)
			continue;
		if (needs[i] == NEED_ALL_MEMBERS)
			set->state = SET_PENDING;
		set->touched = false;
	}
	return needs;
}

/* Redis keeps real time, so the result leaves out ranking.clock_offset. */
static int64
expiry_of(RankingId id)
{
	Period period = id.window.period;
	TimestampTz expiry = window_after(id.list->board->zone, id.window).end;

	if (period_rolls(period))
		expiry = clock_now() + 2 * Max(unit_length(period_unit(period)), USECS_PER_HOUR);
	return timestamp_to_unix_ms(expiry) - (int64) ranking_clock_offset * 1000;
}

/* For a sync, every set is checked. Otherwise the segments take turns, a few each second. */
static void
choose_probes(WindowPublisher *window, const Update *last)
{
	Update *update = &window->update;

	if (update->demand > window->demand_met)
	{
		update->probe_to = window->set_count;
		return;
	}
	update->probe_from = update->probe_to = last->probe_to < window->set_count ? last->probe_to : 0;
	if (update->started_ms / 1000 != last->started_ms / 1000)
		update->probe_to += PROBES_A_SECOND;
}

void
window_publisher_start(WindowPublisher *window, int64 sequence, uint64 demand)
{
	SetGroup *group = &window->group;
	Update last = window->update;

	Assert(!last.is_sending && group->unanswered == 0);
	window->update = (Update){
		.is_sending = true,
		.started_ms = clock_ms(),
		.sequence = sequence,
		.revision = window->scores->id.list->board->revision,
		.sets_version = group->catalog->sets_version,
		.demand = demand,
	};
	if (group->has_lost)
		window->repaired_ms = window->update.started_ms;
	window->may_build = false;
	group->expiry_ms = expiry_of(window->scores->id);
	group->stays_staged = must_stay_staged(window);
	group->is_whole = true;

	if (last.sets_version != group->catalog->sets_version ||
	    window->set_count != catalog_set_count(group->catalog))
		follow_catalog(window, last.started_ms != 0);
	choose_probes(window, &last);
	window->update.list =
		write_list_freeze(window->scores, plan_sets(window), group->update_context);
}

/*
 * A set whose segment is gone is kept too, since an update may be writing it. The next deletes it.
 */
void
window_publisher_keep_sets(const WindowPublisher *window)
{
	const Catalog *catalog = window->group.catalog;

	for (uint32 number = 0; number < catalog_set_count(catalog); number++)
	{
		const Set *set = number < window->set_count ? window->sets[number] : NULL;

		if (set != NULL)
			owned_keys_keep(window->group.owned, set->key);
		if (catalog_set_has_items(catalog, number) &&
		    (set == NULL || set->serial != catalog_set_serial(catalog, number)))
			owned_keys_keep(window->group.owned, window_set_key(window->scores, number));
	}
}

void
window_publisher_flag_items(const WindowPublisher *window, bool *needed)
{
	const WriteList *list = &window->update.list;

	for (uint32 i = window->update.next_write; i < list->count; i++)
		needed[list->writes[i].item] = true;
}

void
window_publisher_renumber(WindowPublisher *window, const uint32 *numbers)
{
	WriteList *list = &window->update.list;

	for (uint32 i = window->update.next_write; i < list->count; i++)
		list->writes[i].item = numbers[list->writes[i].item];
}
