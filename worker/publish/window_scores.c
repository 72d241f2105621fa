/* What is done to one window's scores, apart from adding chunks to them. */
#include "postgres.h"

#include "utils/float.h"
#include "utils/memutils.h"

#include "common/scoring/breakdown.h"
#include "worker/publish/window_scores.h"

static Formula
formula_in(MemoryContext context, RankingId id)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Formula formula = formula_for(id);

	MemoryContextSwitchTo(caller);
	return formula;
}

WindowScores *
window_scores_create(MemoryContext parent, RankingId id, Catalog *catalog, const Grouping *grouping,
                     uint64 serial)
{
	MemoryContext context = AllocSetContextCreate(parent, "ranking scores", ALLOCSET_DEFAULT_SIZES);
	WindowScores *scores = MemoryContextAlloc(context, sizeof(WindowScores));

	*scores = (WindowScores){
		.context = context,
		.id = id,
		.catalog = catalog,
		.serial = serial,
		.formula = formula_in(context, id),
		.column = {context, id.list, grouping, grouping != NULL ? &scores->members : NULL},
		.members = {context, id.list}};
	return scores;
}

void
window_scores_take_part(WindowScores *scores, Window stored, Scoring *scoring)
{
	for (uint32 i = 0; i < scores->formula.count; i++)
	{
		Term term = scores->formula.terms[i];

		if (!window_equal(term.stored, stored))
			continue;
		if (term.leaders_only)
			scores->leaders[i].is_stale = true;
		else
			scoring_add_term(scoring, &scores->column, term);
	}
}

static bool
has_leaders(const WindowScores *scores)
{
	return scores->formula.terms[scores->formula.count - 1].leaders_only;
}

static bool
scoring_differs(const WindowScores *scores, const RankingList *list, const Formula *formula)
{
	const RankingList *old = scores->id.list;

	/* Five-minute totals are deleted if they stop being kept and then start again. */
	if (period_unit(scores->id.window.period) == PERIOD_5M &&
	    old->board->minutes_from != list->board->minutes_from)
		return true;
	return !lists_score_alike(old, list) || !formulas_equal(formula, &scores->formula) ||
	       list_has_second_sum(old) != list_has_second_sum(list) ||
	       (has_leaders(scores) && list->carry_top != old->carry_top);
}

static double
score_or_nan(const Column *column, uint32 item)
{
	double score;

	return column_ranks(column, item, &score) ? score : get_float8_nan();
}

/* Loading changes every cell, so tracking stops, and the scores are compared at the end instead. */
static void
remember_old_scores(WindowScores *scores)
{
	Column *column = &scores->column;

	scores->old_score_count = column->capacity;
	scores->old_scores = array_resize(scores->context, NULL, 0, column->capacity * sizeof(double));
	for (uint32 item = 0; item < column->capacity; item++)
		scores->old_scores[item] = score_or_nan(column, item);
	column->tracks_changes = false;
}

static void
clear_scores(WindowScores *scores)
{
	column_clear(&scores->column);
	column_clear(&scores->members);
	for (size_t i = 0; i < lengthof(scores->leaders); i++)
	{
		array_free(scores->context, (char *) scores->leaders[i].chunk.data);
		scores->leaders[i] = (Leaders){0};
	}
	scores->loaded = false;
}

void
window_scores_follow_list(WindowScores *scores, const RankingList *list)
{
	RankingId id = scores->id;

	Assert(scores->loaded);
	if (id.list == list)
		return;
	id.list = list;

	Formula formula = formula_in(scores->context, id);
	bool differs = scoring_differs(scores, list, &formula);

	if (differs && scores->column.tracks_changes)
		remember_old_scores(scores);
	pfree(scores->formula.terms);
	scores->formula = formula;
	scores->id = id;
	scores->column.list = scores->members.list = list;
	if (differs)
		clear_scores(scores);
}

void
window_scores_finish_loading(WindowScores *scores)
{
	Column *column = &scores->column;

	scores->loaded = true;
	if (scores->old_scores == NULL)
		return;

	for (uint32 item = 0; item < column->capacity; item++)
	{
		double old = item < scores->old_score_count ? scores->old_scores[item] : get_float8_nan();

		/* Unlike the operator, float8_ne takes two NaNs for equal. */
		if (float8_ne(old, score_or_nan(column, item)))
			column_note_change(column, item);
	}
	pfree(scores->old_scores);
	scores->old_scores = NULL;
	scores->rescored = column->tracks_changes = true;
}

bool
window_scores_have_stale_leaders(const WindowScores *scores)
{
	for (int i = 0; i < (int) lengthof(scores->leaders); i++)
		if (scores->leaders[i].is_stale)
			return true;
	return false;
}

static void
add_leaders(WindowScores *scores, int index, int sign)
{
	Scoring scoring = {scores->id.list->board, &scores->catalog->items};
	Term term = scores->formula.terms[index];

	term.factor *= sign;
	scoring_add_term(&scoring, &scores->column, term);
	if (scores->audiences == NULL)
	{
		score_chunk(scores->leaders[index].chunk, &scoring);
		return;
	}

	BreakdownReader reader = breakdown_open(scores->leaders[index].chunk);
	BreakdownPart part;

	while (breakdown_next(&reader, &part))
	{
		memcpy(&scoring.tag, part.combination.data, sizeof(scoring.tag));
		score_chunk(part.chunk, &scoring);
	}
}

void
window_scores_replace_leaders(WindowScores *scores, int term, Text leaders)
{
	Leaders *kept = &scores->leaders[term];

	if (kept->chunk.data != NULL)
	{
		add_leaders(scores, term, -1);
		pfree((char *) kept->chunk.data);
	}

	char *copy = MemoryContextAlloc(scores->context, leaders.length);

	if (leaders.length > 0)
		memcpy(copy, leaders.data, leaders.length);
	*kept = (Leaders){{copy, leaders.length}};
	add_leaders(scores, term, 1);
}

void
window_scores_touch(WindowScores *scores, uint32 item)
{
	if (scores->column.tracks_changes || scores->old_scores != NULL)
		column_note_change(&scores->column, item);
}

void
window_scores_regroup(WindowScores *scores, uint32 item, uint32 from, uint32 to)
{
	column_regroup(&scores->column, item, from, to);
	for (uint32 i = 1; has_leaders(scores) && i < scores->formula.count; i++)
		scores->leaders[i].is_stale = true;
}

/* An item that has moved since it was sent is tracked as changed, so no other cell need be read. */
void
window_scores_flag_profiles(const WindowScores *scores, bool *needed)
{
	const Column *column = &scores->column;

	for (uint32 i = 0; i < column->change_count; i++)
	{
		uint32 mark = column->cells[column->changes[i]].mark;

		if (mark != 0)
			needed[mark - 1] = true;
	}
}

/* Returns the column whose cells a catalog numbers, or NULL. */
static Column *
column_by(WindowScores *scores, const Catalog *catalog)
{
	const Grouping *grouping = scores->column.grouping;

	if (catalog == scores->catalog)
		return &scores->column;
	return grouping != NULL && grouping->items == &catalog->items ? &scores->members : NULL;
}

void
window_scores_flag_items(WindowScores *scores, const Catalog *catalog, bool *needed)
{
	const Column *column = column_by(scores, catalog);

	for (uint32 item = 0; column != NULL && item < catalog->items.count; item++)
		needed[item] |= !column_is_blank(column, item);
}

void
window_scores_renumber(WindowScores *scores, const Catalog *catalog, const uint32 *numbers,
                       uint32 old_count)
{
	Column *column = column_by(scores, catalog);

	Assert(scores->old_scores == NULL);
	if (column != NULL)
		column_renumber(column, numbers, old_count, catalog->items.count);
}
