/* Reads stored totals into the scoreboard's windows. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/storage/leaders.h"
#include "common/storage/tree.h"
#include "worker/publish/breakdown_scoring.h"
#include "worker/publish/loader.h"

#define MIN_STEP_MS 10
#define MAX_STEP_MS 1000

/* The chunks of one stored window that the windows being loaded still lack. */
typedef struct Load
{
	const Board *board;
	Window stored;
	bool of_breakdowns;
	List *chunks;
	int done;
} Load;

static void
plan_load(Loader *loader, const Board *board, Window stored, bool of_breakdowns)
{
	ListCell *cell;

	foreach (cell, loader->loads)
		if (window_equal(((Load *) lfirst(cell))->stored, stored) &&
		    ((Load *) lfirst(cell))->of_breakdowns == of_breakdowns)
			return;

	Load *load = palloc(sizeof(Load));
	int64 window_id = tree_find(board, stored);

	*load = (Load){board, stored, of_breakdowns,
	               tree_list(of_breakdowns ? breakdown_tree(window_id) : window_id)};
	loader->loads = lappend(loader->loads, load);
}

void
loader_plan(Loader *loader, List *windows)
{
	MemoryContext caller = MemoryContextSwitchTo(loader->context);
	ListCell *cell;

	foreach (cell, windows)
	{
		const WindowScores *scores = lfirst(cell);

		for (uint32 i = 0; !scores->loaded && i < scores->formula.count; i++)
			plan_load(loader, scores->id.list->board, scores->formula.terms[i].stored,
			          window_scores_read_breakdowns(scores));
	}
	MemoryContextSwitchTo(caller);
	loader->paused_ms = clock_ms();
}

static void
load_next_chunk(Loader *loader, List *windows, ItemTable *items)
{
	Load *load = llast(loader->loads);
	Scoring scoring = {load->board, items};
	BreakdownScoring by_audience = {windows, items};
	ListCell *cell;

	foreach (cell, windows)
	{
		WindowScores *scores = lfirst(cell);

		if (scores->loaded || load->done == list_length(load->chunks) ||
		    window_scores_read_breakdowns(scores) != load->of_breakdowns)
			continue;
		if (load->of_breakdowns)
			breakdown_scoring_add(&by_audience, scores, load->stored);
		else
			window_scores_take_part(scores, load->stored, &scoring);
	}
	if (scoring.share_count > 0)
		tree_visit(list_nth(load->chunks, load->done++), score_chunk, &scoring);
	else if (by_audience.targets != NIL)
		tree_visit(list_nth(load->chunks, load->done++), score_breakdown, &by_audience);
	else
		loader->loads = list_delete_last(loader->loads);
}

/* A step lasts as long as the pause before it, so that slow commits cannot starve the loading. */
bool
loader_step(Loader *loader, List *windows, ItemTable *items)
{
	int64 until = clock_ms() + Min(Max(clock_ms() - loader->paused_ms, MIN_STEP_MS), MAX_STEP_MS);

	while (loader->loads != NIL && clock_ms() < until)
		load_next_chunk(loader, windows, items);
	loader->paused_ms = clock_ms();
	if (loader->loads != NIL)
		return false;
	MemoryContextReset(loader->context);
	return true;
}

/* Chooses the leaders of one term, for every window of the same list that is waiting for them. */
static void
load_term_leaders(List *windows, const WindowScores *first, Window stored)
{
	int64 window_id = tree_find(first->id.list->board, stored);
	Text leaders = first->audiences != NULL
	                   ? audience_leaders(windows, first, window_id)
	                   : leaders_chunk(first->id, first->column.grouping, window_id);
	ListCell *cell;

	foreach (cell, windows)
	{
		WindowScores *scores = lfirst(cell);

		if (scores->id.list != first->id.list || scores->audiences != first->audiences)
			continue;
		for (int i = 0; i <= CARRY_DEPTH; i++)
			if (scores->leaders[i].is_stale &&
			    window_equal(scores->formula.terms[i].stored, stored))
				window_scores_replace_leaders(scores, i, leaders);
	}
	if (first->audiences != NULL)
		live_audiences_place_new(first->audiences, windows);
}

bool
load_some_leaders(List *windows, int *next_term)
{
	const int terms = CARRY_DEPTH + 1;
	int64 until = clock_ms() + MIN_STEP_MS;

	for (; *next_term < list_length(windows) * terms; ++*next_term)
	{
		const WindowScores *scores = list_nth(windows, *next_term / terms);
		int term = *next_term % terms;

		if (!scores->leaders[term].is_stale)
			continue;
		if (clock_ms() >= until)
			return false;
		load_term_leaders(windows, scores, scores->formula.terms[term].stored);
	}
	*next_term = 0;
	return true;
}
