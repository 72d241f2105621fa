/*
 * Keeps the scores of each published window.
 *
 * A new window is loaded from a list of the chunks that were stored at its turn, a few at a time,
 * while counting goes on. Chunks committed since then are added to it as to every other window.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/arrays.h"
#include "common/base/clock.h"
#include "common/base/settings.h"
#include "common/storage/boards.h"
#include "common/storage/standings.h"
#include "common/storage/tree.h"
#include "worker/publish/scoreboard.h"

/* The next window is published this long before it opens. */
#define WARM_UP (10 * USECS_PER_MINUTE)
#define MAX_WINDOWS (3 * 16)

#define MIN_LOAD_STEP_MS 10
#define MAX_LOAD_STEP_MS 1000

/* Items are freed once this many of them, and half of all, are unused. */
#define SPARE_ITEMS 10000

/* The chunks of one stored window that the windows being loaded still lack. */
typedef struct Load
{
	Window stored;
	List *chunks;
	int done;
} Load;

Scoreboard *
scoreboard_create(Worker *worker, Catalog *catalog)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "ranking scoreboard", ALLOCSET_SMALL_SIZES);
	Scoreboard *scoreboard = MemoryContextAlloc(context, sizeof(Scoreboard));

	*scoreboard = (Scoreboard){
		.worker = worker,
		.catalog = catalog,
		.context = context,
		.board = worker->board,
		.keeps_scores = ranking_redis_url[0] != '\0',
		.last_turn = DT_NOEND,
		.next_turn = DT_NOBEGIN,
		.load_context = AllocSetContextCreate(context, "ranking load", ALLOCSET_DEFAULT_SIZES),
	};
	return scoreboard;
}

/* Appends the share that a stored window has in each window, or only in those being loaded. */
static void
add_shares(Scoreboard *scoreboard, Scoring *scoring, Window stored, bool loading_only)
{
	ListCell *cell;

	foreach (cell, scoreboard->windows)
	{
		WindowScores *scores = lfirst(cell);
		int index = window_scores_term(scores, stored);

		if (index < 0 || (loading_only && scores->loaded))
			continue;

		const Term *term = &scores->formula.terms[index];

		Assert(scoring->share_count < MAX_WINDOWS);
		if (term->leaders_only)
			scores->leaders_are_stale[index] = true;
		else
			scoring->shares[scoring->share_count++] =
				(Share){&scores->column, term->factor, term->carried};
	}
}

void
scoreboard_add(Scoreboard *scoreboard, const Window *windows, int count, Text chunk)
{
	Share shares[MAX_WINDOWS];
	Scoring scoring = {scoreboard->board, &scoreboard->catalog->items, shares, 0};

	for (int i = 0; i < count; i++)
		add_shares(scoreboard, &scoring, windows[i], false);
	if (scoring.share_count > 0)
		score_chunk(chunk, &scoring);
}

static void
free_profiles(Scoreboard *scoreboard)
{
	bool *needed = palloc0(scoreboard->catalog->profiles.end);
	ListCell *cell;

	foreach (cell, scoreboard->windows)
		window_scores_flag_profiles(lfirst(cell), needed);
	catalog_free_profiles(scoreboard->catalog, needed);
	pfree(needed);
}

void
scoreboard_touch(Scoreboard *scoreboard, CatalogChanges changes)
{
	ListCell *window;
	ListCell *item;

	foreach (window, scoreboard->windows)
		foreach (item, changes.items)
			window_scores_touch(lfirst(window), lfirst_int(item));
	if (catalog_should_free_profiles(scoreboard->catalog))
		free_profiles(scoreboard);

	/* Items that pass through ranking.items without scoring become unused between turns too. */
	if (changes.took_any && scoreboard->catalog->items.count / 2 >= scoreboard->needed_items)
		scoreboard->may_have_unused_items = true;
}

static const Term *
first_stale_term(const Scoreboard *scoreboard)
{
	ListCell *cell;

	foreach (cell, scoreboard->windows)
	{
		const WindowScores *scores = lfirst(cell);

		for (int i = 0; i < scores->formula.count; i++)
			if (scores->leaders_are_stale[i])
				return &scores->formula.terms[i];
	}
	return NULL;
}

bool
scoreboard_leaders_are_stale(const Scoreboard *scoreboard)
{
	return scoreboard->board->carry_top > 0 && first_stale_term(scoreboard) != NULL;
}

static void
choose_leaders(Scoreboard *scoreboard)
{
	const Term *term;
	ListCell *cell;

	while ((term = first_stale_term(scoreboard)) != NULL)
	{
		Text leaders = leaders_chunk(scoreboard->board, tree_find(scoreboard->board, term->stored));

		foreach (cell, scoreboard->windows)
		{
			WindowScores *scores = lfirst(cell);
			int index = window_scores_term(scores, term->stored);

			if (index >= 0 && scores->leaders_are_stale[index])
				window_scores_replace_leaders(scores, &scoreboard->catalog->items, index, leaders);
		}
	}
}

void
scoreboard_choose_leaders(Scoreboard *scoreboard)
{
	transaction_begin_reading(scoreboard->worker);
	choose_leaders(scoreboard);
	transaction_commit(scoreboard->worker);
}

bool
scoreboard_is_loading(const Scoreboard *scoreboard)
{
	return scoreboard->loads != NIL;
}

static void
load_next_chunk(Scoreboard *scoreboard)
{
	Load *load = llast(scoreboard->loads);
	Share shares[MAX_WINDOWS];
	Scoring scoring = {scoreboard->board, &scoreboard->catalog->items, shares, 0};

	if (load->done < list_length(load->chunks))
		add_shares(scoreboard, &scoring, load->stored, true);
	if (scoring.share_count > 0)
		tree_visit(list_nth(load->chunks, load->done++), score_chunk, &scoring);
	else
		scoreboard->loads = list_delete_last(scoreboard->loads);
}

static void
finish_loading(Scoreboard *scoreboard)
{
	ListCell *cell;

	MemoryContextReset(scoreboard->load_context);
	choose_leaders(scoreboard);
	foreach (cell, scoreboard->windows)
		window_scores_finish_loading(lfirst(cell));
}

/* A step lasts as long as the pause before it, so that slow commits cannot starve the loading. */
void
scoreboard_load_some(Scoreboard *scoreboard)
{
	int64 pause = clock_ms() - scoreboard->load_paused_ms;

	Assert(scoreboard_is_loading(scoreboard));
	transaction_begin_reading(scoreboard->worker);

	int64 until = clock_ms() + Min(Max(pause, MIN_LOAD_STEP_MS), MAX_LOAD_STEP_MS);

	while (scoreboard_is_loading(scoreboard) && clock_ms() < until)
		load_next_chunk(scoreboard);
	if (!scoreboard_is_loading(scoreboard))
		finish_loading(scoreboard);
	transaction_commit(scoreboard->worker);
	scoreboard->load_paused_ms = clock_ms();
}

static void
plan_load(Scoreboard *scoreboard, Window stored)
{
	ListCell *cell;

	foreach (cell, scoreboard->loads)
		if (window_equal(((Load *) lfirst(cell))->stored, stored))
			return;

	MemoryContext caller = MemoryContextSwitchTo(scoreboard->load_context);
	Load *load = palloc(sizeof(Load));

	*load = (Load){stored, tree_list(tree_find(scoreboard->board, stored))};
	scoreboard->loads = lappend(scoreboard->loads, load);
	MemoryContextSwitchTo(caller);
}

/* Removes a ranking's scores from a list and returns them, or returns NULL. */
static WindowScores *
take_scores(List **windows, RankingId id)
{
	ListCell *cell;

	foreach (cell, *windows)
	{
		WindowScores *scores = lfirst(cell);

		if (ranking_id_equal(scores->id, id))
		{
			*windows = list_delete_cell(*windows, cell);
			return scores;
		}
	}
	return NULL;
}

/* Moves a window's scores from the old list to the scoreboard's, making them if there are none. */
static void
keep_window(Scoreboard *scoreboard, List **old, Window window, bool upcoming)
{
	if (!scoreboard->keeps_scores)
		return;

	RankingId id = {scoreboard->board, window};
	WindowScores *scores = take_scores(old, id);
	bool must_load = scores == NULL || window_scores_follow_board(scores, id.board);

	if (scores == NULL)
		scores = window_scores_create(scoreboard->context, id, ++scoreboard->last_serial);
	scores->upcoming = upcoming;
	for (int i = 0; must_load && i < scores->formula.count; i++)
		plan_load(scoreboard, scores->formula.terms[i].stored);

	MemoryContext caller = MemoryContextSwitchTo(scoreboard->context);

	scoreboard->windows = lappend(scoreboard->windows, scores);
	MemoryContextSwitchTo(caller);
}

static void
turn_period(Scoreboard *scoreboard, List **old, Period period)
{
	const Zone *zone = scoreboard->board->zone;
	Window current = window_at(zone, period, scoreboard->last_turn);
	bool warming = scoreboard->last_turn >= current.end - WARM_UP;

	keep_window(scoreboard, old, current, false);
	if (!period_rolls(period))
		keep_window(scoreboard, old, window_before(zone, current), false);
	if (warming)
		keep_window(scoreboard, old, window_after(zone, current), true);
	scoreboard->next_turn =
		Min(scoreboard->next_turn, warming ? current.end : current.end - WARM_UP);
}

static void
choose_windows(Scoreboard *scoreboard)
{
	List *old = scoreboard->windows;
	ListCell *cell;

	scoreboard->windows = NIL;
	scoreboard->last_turn = clock_now();
	scoreboard->next_turn = DT_NOEND;
	foreach (cell, scoreboard->board->periods)
		turn_period(scoreboard, &old, lfirst_int(cell));

	scoreboard->may_have_unused_items |= old != NIL;
	foreach (cell, old)
		MemoryContextDelete(((WindowScores *) lfirst(cell))->context);
	list_free(old);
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
	scoreboard->load_paused_ms = clock_ms();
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
scoreboard_should_free_items(const Scoreboard *scoreboard)
{
	return scoreboard->may_have_unused_items && !scoreboard_is_loading(scoreboard) &&
	       scoreboard->catalog->items.count >= SPARE_ITEMS;
}

uint32 *
scoreboard_free_items(Scoreboard *scoreboard, bool *needed)
{
	Catalog *catalog = scoreboard->catalog;
	uint32 count = catalog->items.count;
	ListCell *cell;

	Assert(!scoreboard_is_loading(scoreboard));
	foreach (cell, scoreboard->windows)
		window_scores_flag_items(lfirst(cell), needed, count);
	scoreboard->may_have_unused_items = false;
	scoreboard->needed_items = 0;
	for (uint32 item = 0; item < count; item++)
	{
		needed[item] |= catalog_profile(catalog, item) != PLAIN_PROFILE;
		scoreboard->needed_items += needed[item];
	}
	if (count - scoreboard->needed_items < Max(SPARE_ITEMS, count / 2))
		return NULL;

	uint32 *numbers = catalog_renumber_items(catalog, needed);

	foreach (cell, scoreboard->windows)
		window_scores_renumber(lfirst(cell), numbers, count, catalog->items.count);
	return numbers;
}
