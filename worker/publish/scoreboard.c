/* Chooses the windows to publish, and keeps their scores. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/base/settings.h"
#include "common/storage/boards.h"
#include "worker/publish/breakdown_scoring.h"
#include "worker/publish/scoreboard.h"

/* The next window is published this long before it opens. */
#define WARM_UP (10 * USECS_PER_MINUTE)
#define MINUTES_WARM_UP USECS_PER_MINUTE

/* Items are freed once this many of them, and half of all, are unused. */
#define SPARE_ITEMS 10000

Scoreboard *
scoreboard_create(Worker *worker)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "ranking scoreboard", ALLOCSET_SMALL_SIZES);
	Scoreboard *scoreboard = MemoryContextAlloc(context, sizeof(Scoreboard));

	*scoreboard = (Scoreboard){
		.worker = worker,
		.catalog = catalog_create(worker, board_own_list(worker->board)),
		.context = context,
		.board = worker->board,
		.keeps_scores = ranking_redis_url[0] != '\0',
		.last_turn = DT_NOEND,
		.next_turn = DT_NOBEGIN,
		.loader.context = AllocSetContextCreate(context, "ranking load", ALLOCSET_DEFAULT_SIZES),
	};
	return scoreboard;
}

List *
scoreboard_catalogs(const Scoreboard *scoreboard)
{
	List *catalogs = list_make1(scoreboard->catalog);
	ListCell *cell;

	foreach (cell, scoreboard->groups)
		catalogs = lappend(catalogs, ((ListGroups *) lfirst(cell))->catalog);
	foreach (cell, scoreboard->audiences)
	{
		const LiveAudiences *audiences = lfirst(cell);

		if (audiences->members != NULL)
			catalogs = lappend(catalogs, audiences->members);
		catalogs = lappend(catalogs, audiences->catalog);
	}
	return catalogs;
}

void
scoreboard_add(Scoreboard *scoreboard, const WindowCounts *counts)
{
	Scoring scoring = {scoreboard->board, &scoreboard->catalog->items};
	BreakdownScoring by_audience = {scoreboard->windows, scoring.items};
	Window windows[MAX_STORED_WINDOWS];
	int count = batch_windows(scoreboard->board, counts, windows);
	ListCell *cell;

	foreach (cell, scoreboard->windows)
		for (int i = 0; i < count; i++)
			if (!window_scores_read_breakdowns(lfirst(cell)))
				window_scores_take_part(lfirst(cell), windows[i], &scoring);
			else if (counts->breakdown.length > 0)
				breakdown_scoring_add(&by_audience, lfirst(cell), windows[i]);
	if (scoring.share_count > 0)
		score_chunk(counts->chunk, &scoring);
	score_breakdown(counts->breakdown, &by_audience);
}

void
scoreboard_report(const Scoreboard *scoreboard)
{
	ListCell *cell;

	foreach (cell, scoreboard->audiences)
	{
		const Catalog *catalog = ((const LiveAudiences *) lfirst(cell))->catalog;

		if (!catalog->lacks_audiences)
			continue;
		trouble_report(
			scoreboard->worker, TROUBLE_AUDIENCES,
			"\"%s\" has more than %d audiences by \"%s\", so the later ones are not in Redis: take that out of its audiences, or give those attributes fewer values",
			catalog->name, MAX_LIVE_AUDIENCES, catalog->kind->name);
		return;
	}
	trouble_clear(scoreboard->worker, TROUBLE_AUDIENCES);
}

bool
scoreboard_leaders_are_stale(const Scoreboard *scoreboard)
{
	ListCell *cell;

	foreach (cell, scoreboard->windows)
		if (window_scores_have_stale_leaders(lfirst(cell)))
			return true;
	return false;
}

bool
scoreboard_choose_some_leaders(Scoreboard *scoreboard, int *next_term)
{
	transaction_begin_reading(scoreboard->worker);

	bool is_done = load_some_leaders(scoreboard->windows, next_term);

	transaction_commit(scoreboard->worker);
	return is_done;
}

void
scoreboard_choose_leaders(Scoreboard *scoreboard)
{
	for (int next_term = 0; !scoreboard_choose_some_leaders(scoreboard, &next_term);)
		CHECK_FOR_INTERRUPTS();
}

static ListGroups *
first_unloaded_groups(const Scoreboard *scoreboard)
{
	ListCell *cell;

	foreach (cell, scoreboard->groups)
		if (!list_groups_are_loaded(lfirst(cell)))
			return lfirst(cell);
	return NULL;
}

bool
scoreboard_is_loading(const Scoreboard *scoreboard)
{
	return scoreboard->has_unloaded_windows || first_unloaded_groups(scoreboard) != NULL;
}

void
scoreboard_load_some(Scoreboard *scoreboard)
{
	ListGroups *groups = first_unloaded_groups(scoreboard);
	ListCell *cell;

	if (groups != NULL)
	{
		list_groups_load_some(groups, scoreboard->windows);
		return;
	}
	transaction_begin_reading(scoreboard->worker);
	if (loader_step(&scoreboard->loader, scoreboard->windows, &scoreboard->catalog->items))
	{
		foreach (cell, scoreboard->audiences)
			live_audiences_finish_loading(lfirst(cell), scoreboard->windows);
		scoreboard->has_unloaded_windows =
			!load_some_leaders(scoreboard->windows, &scoreboard->next_leaders_term);
	}
	if (!scoreboard->has_unloaded_windows)
		foreach (cell, scoreboard->windows)
			window_scores_finish_loading(lfirst(cell));
	transaction_commit(scoreboard->worker);
}

/* What a turn has yet to keep or free, and the list whose windows it is choosing. */
typedef struct Turn
{
	Scoreboard *scoreboard;
	List *old_windows;
	List *old_groups;
	List *old_audiences;
	const RankingList *list;
	Catalog *catalog;
	const Grouping *grouping;
	LiveAudiences *audiences;
} Turn;

/* Removes the list's groups from the old ones and returns them, or makes them. */
static ListGroups *
take_groups(Turn *turn)
{
	ListCell *cell;

	foreach (cell, turn->old_groups)
	{
		ListGroups *groups = lfirst(cell);

		if (groups->list_id == turn->list->id && strcmp(groups->key, turn->list->group_by) == 0)
		{
			turn->old_groups = list_delete_cell(turn->old_groups, cell);
			return groups;
		}
	}
	return list_groups_create(turn->scoreboard->catalog, turn->list);
}

/*
 * Likewise for its live audiences of one kind. No audience ever gives up its number, so those that
 * have run out of room start afresh once a day, with the audiences that still have totals.
 */
static LiveAudiences *
take_audiences(Turn *turn, const AudienceKind *kind, const ListGroups *groups)
{
	Scoreboard *scoreboard = turn->scoreboard;
	ListCell *cell;

	foreach (cell, turn->old_audiences)
	{
		LiveAudiences *audiences = lfirst(cell);

		if (audiences->list_id != turn->list->id || audiences->base_groups != groups ||
		    strcmp(audiences->kind.name, kind->name) != 0)
			continue;
		if (audiences->catalog->lacks_audiences &&
		    scoreboard->last_turn - audiences->created_at >= USECS_PER_DAY)
			break;
		turn->old_audiences = list_delete_cell(turn->old_audiences, cell);
		return audiences;
	}
	return live_audiences_create(turn->list, kind, scoreboard->catalog, groups);
}

/* Likewise for a window's scores. Those that would go to other keys start afresh. */
static WindowScores *
take_scores(Turn *turn, RankingId id)
{
	Scoreboard *scoreboard = turn->scoreboard;
	ListCell *cell;

	foreach (cell, turn->old_windows)
	{
		WindowScores *scores = lfirst(cell);

		if (ranking_id_equal(scores->id, id) && scores->catalog == turn->catalog &&
		    lists_name_keys_alike(scores->id.list, id.list))
		{
			turn->old_windows = list_delete_cell(turn->old_windows, cell);
			window_scores_follow_list(scores, id.list);
			return scores;
		}
	}
	return window_scores_create(scoreboard->context, id, turn->catalog, turn->grouping,
	                            ++scoreboard->last_serial);
}

static void
keep_window(Turn *turn, Window window, bool upcoming)
{
	Scoreboard *scoreboard = turn->scoreboard;

	if (!scoreboard->keeps_scores)
		return;

	WindowScores *scores = take_scores(turn, (RankingId){turn->list, window});

	scores->audiences = turn->audiences;
	scores->upcoming = upcoming;
	scoreboard->windows = lappend(scoreboard->windows, scores);
}

static void
turn_period(Turn *turn, Period period)
{
	Scoreboard *scoreboard = turn->scoreboard;
	const Zone *zone = scoreboard->board->zone;
	Window current = window_at(zone, period, scoreboard->last_turn);
	TimestampTz warms_at =
		current.end - (period_unit(period) == PERIOD_5M ? MINUTES_WARM_UP : WARM_UP);
	bool warming = scoreboard->last_turn >= warms_at;

	keep_window(turn, current, false);
	if (!period_rolls(period))
		keep_window(turn, window_before(zone, current), false);
	if (warming)
		keep_window(turn, window_after(zone, current), true);
	scoreboard->next_turn = Min(scoreboard->next_turn, warming ? current.end : warms_at);
}

static void
turn_audiences(Turn *turn, const AudienceKind *kind, const ListGroups *groups)
{
	ListCell *cell;

	turn->audiences = take_audiences(turn, kind, groups);
	turn->catalog = turn->audiences->catalog;
	turn->grouping = groups != NULL ? &turn->audiences->groups.grouping : NULL;
	turn->scoreboard->audiences = lappend(turn->scoreboard->audiences, turn->audiences);
	foreach (cell, turn->list->periods)
		turn_period(turn, lfirst_int(cell));
}

static void
turn_list(Turn *turn, const RankingList *list)
{
	Scoreboard *scoreboard = turn->scoreboard;
	ListGroups *groups = NULL;
	ListCell *cell;

	turn->list = list;
	turn->audiences = NULL;
	turn->catalog = scoreboard->catalog;
	turn->grouping = NULL;
	if (list->group_by != NULL)
	{
		groups = take_groups(turn);
		scoreboard->groups = lappend(scoreboard->groups, groups);
		turn->catalog = groups->catalog;
		turn->grouping = &groups->grouping;
	}
	foreach (cell, list->periods)
		turn_period(turn, lfirst_int(cell));
	foreach (cell, list->live_audiences)
		if (scoreboard->keeps_scores)
			turn_audiences(turn, lfirst(cell), groups);
}

static void
free_what_is_left(Turn *turn)
{
	ListCell *cell;

	foreach (cell, turn->old_windows)
	{
		WindowScores *scores = lfirst(cell);

		scores->catalog->may_have_unused_items = true;
		turn->scoreboard->catalog->may_have_unused_items = true;
		if (scores->audiences != NULL && scores->audiences->members != NULL)
			scores->audiences->members->may_have_unused_items = true;
		MemoryContextDelete(scores->context);
	}
	foreach (cell, turn->old_audiences)
		MemoryContextDelete(((LiveAudiences *) lfirst(cell))->catalog->context);
	foreach (cell, turn->old_groups)
		MemoryContextDelete(((ListGroups *) lfirst(cell))->catalog->context);
	list_free(turn->old_windows);
	list_free(turn->old_groups);
	list_free(turn->old_audiences);
}

static void
choose_windows(Scoreboard *scoreboard)
{
	MemoryContext caller = MemoryContextSwitchTo(scoreboard->context);
	Turn turn = {scoreboard, scoreboard->windows, scoreboard->groups, scoreboard->audiences};
	ListCell *cell;

	scoreboard->windows = scoreboard->groups = scoreboard->audiences = NIL;
	scoreboard->last_turn = clock_now();
	scoreboard->next_turn = DT_NOEND;
	foreach (cell, scoreboard->board->lists)
		turn_list(&turn, lfirst(cell));
	free_what_is_left(&turn);
	MemoryContextSwitchTo(caller);
	loader_plan(&scoreboard->loader, scoreboard->windows);
	scoreboard->has_unloaded_windows = scoreboard->loader.loads != NIL;
}

static bool
board_is_outdated(const Scoreboard *scoreboard)
{
	return scoreboard->board->revision != scoreboard->worker->revision;
}

/* The old settings are freed last, since each window compares them with the new. */
static void
follow_board(Scoreboard *scoreboard)
{
	MemoryContext old = scoreboard->board_context;

	scoreboard->board_context =
		AllocSetContextCreate(scoreboard->context, "ranking board", ALLOCSET_SMALL_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(scoreboard->board_context);

	scoreboard->board = board_load(scoreboard->board->id);
	MemoryContextSwitchTo(caller);
	Assert(!board_is_outdated(scoreboard));

	choose_windows(scoreboard);
	if (old != NULL)
		MemoryContextDelete(old);
}

void
scoreboard_turn(Scoreboard *scoreboard)
{
	Assert(!scoreboard_is_loading(scoreboard));
	transaction_begin_reading(scoreboard->worker);
	if (board_is_outdated(scoreboard))
		follow_board(scoreboard);
	else
		choose_windows(scoreboard);
	transaction_commit(scoreboard->worker);
	scoreboard->turns++;
}

TimestampTz
scoreboard_next_turn(const Scoreboard *scoreboard)
{
	return scoreboard->next_turn;
}

bool
scoreboard_must_turn(const Scoreboard *scoreboard)
{
	TimestampTz now = clock_now();

	return !scoreboard_is_loading(scoreboard) &&
	       (now >= scoreboard->next_turn || now < scoreboard->last_turn ||
	        board_is_outdated(scoreboard));
}

bool
scoreboard_should_free_items(const Scoreboard *scoreboard, const Catalog *catalog)
{
	return catalog->may_have_unused_items && !scoreboard_is_loading(scoreboard) &&
	       catalog->items.count >= SPARE_ITEMS;
}

uint32 *
scoreboard_free_items(Scoreboard *scoreboard, Catalog *catalog, bool *needed)
{
	uint32 count = catalog->items.count;
	ListCell *cell;

	Assert(!scoreboard_is_loading(scoreboard));
	foreach (cell, scoreboard->windows)
		window_scores_flag_items(lfirst(cell), catalog, needed);
	foreach (cell, scoreboard->groups)
		list_groups_flag(lfirst(cell), catalog, needed);
	foreach (cell, scoreboard->audiences)
		live_audiences_flag(lfirst(cell), catalog, needed);
	catalog->may_have_unused_items = false;
	catalog->needed_items = 0;
	for (uint32 item = 0; item < count; item++)
	{
		needed[item] |= catalog->kind == NULL && catalog_profile(catalog, item) != PLAIN_PROFILE;
		catalog->needed_items += needed[item];
	}
	if (count - catalog->needed_items < Max(SPARE_ITEMS, count / 2))
		return NULL;

	uint32 *numbers = catalog_renumber_items(catalog, needed);

	foreach (cell, scoreboard->windows)
		window_scores_renumber(lfirst(cell), catalog, numbers, count);
	foreach (cell, scoreboard->groups)
		list_groups_renumber(lfirst(cell), catalog, numbers);
	foreach (cell, scoreboard->audiences)
		live_audiences_renumber(lfirst(cell), catalog, numbers);
	return numbers;
}
