/* What is done to one window's scores, apart from adding chunks to them. */
#include "postgres.h"

#include "utils/float.h"
#include "utils/memutils.h"

#include "common/base/arrays.h"
#include "worker/publish/catalog.h"
#include "worker/publish/window_scores.h"

WindowScores *
window_scores_create(MemoryContext parent, RankingId id, uint64 serial)
{
	MemoryContext context = AllocSetContextCreate(parent, "ranking scores", ALLOCSET_DEFAULT_SIZES);
	WindowScores *scores = MemoryContextAllocZero(context, sizeof(WindowScores));

	scores->context = scores->column.context = context;
	scores->id = id;
	scores->serial = serial;
	formula_for(id, &scores->formula);
	return scores;
}

int
window_scores_term(const WindowScores *scores, Window stored)
{
	for (int i = 0; i < scores->formula.count; i++)
		if (window_equal(scores->formula.terms[i].stored, stored))
			return i;
	return -1;
}

static bool
weights_differ(const Board *a, const Board *b)
{
	/* The worker starts afresh when a signal is added or dropped. */
	Assert(a->signal_count == b->signal_count);
	for (int i = 0; i < a->signal_count; i++)
		if (a->signals[i].weight != b->signals[i].weight)
			return true;
	return false;
}

static bool
scoring_differs(const WindowScores *scores, const Board *board, const Formula *formula)
{
	const Board *old = scores->id.board;

	if (weights_differ(old, board) || formula->count != scores->formula.count)
		return true;
	for (int i = 0; i < formula->count; i++)
		if (formula->terms[i].factor != scores->formula.terms[i].factor ||
		    (formula->terms[i].carried && board->carry_top != old->carry_top))
			return true;
	return false;
}

static double
score_or_nan(const Cell *cell)
{
	double score;

	return cell_ranks(cell, &score) ? score : get_float8_nan();
}

/* Loading changes every cell, so tracking stops, and the scores are compared at the end instead. */
static void
remember_old_scores(WindowScores *scores)
{
	Column *column = &scores->column;

	scores->old_score_count = column->capacity;
	scores->old_scores = array_resize(scores->context, NULL, 0, column->capacity * sizeof(double));
	for (uint32 item = 0; item < column->capacity; item++)
		scores->old_scores[item] = score_or_nan(&column->cells[item]);
	column->tracks_changes = false;
}

static void
clear_scores(WindowScores *scores)
{
	for (uint32 item = 0; item < scores->column.capacity; item++)
	{
		scores->column.cells[item].score = (Score){0};
		scores->column.cells[item].has_line = false;
	}
	for (int i = 0; i < MAX_TERMS; i++)
	{
		array_free(scores->context, (char *) scores->leaders[i].data);
		scores->leaders[i] = (Text){0};
		scores->leaders_are_stale[i] = false;
	}
	scores->loaded = false;
}

bool
window_scores_follow_board(WindowScores *scores, const Board *board)
{
	Formula formula;

	Assert(scores->loaded);
	formula_for((RankingId){board, scores->id.window}, &formula);

	bool differs = scoring_differs(scores, board, &formula);

	scores->id.board = board;
	if (!differs)
		return false;
	if (scores->column.tracks_changes)
		remember_old_scores(scores);
	clear_scores(scores);
	scores->formula = formula;
	return true;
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
		if (float8_ne(old, score_or_nan(&column->cells[item])))
			column_note_change(column, item);
	}
	pfree(scores->old_scores);
	scores->old_scores = NULL;
	scores->rescored = column->tracks_changes = true;
}

void
window_scores_replace_leaders(WindowScores *scores, ItemTable *items, int term, Text leaders)
{
	Share share = {&scores->column, -scores->formula.terms[term].factor, true};
	Scoring scoring = {scores->id.board, items, &share, 1};
	Text *kept = &scores->leaders[term];

	if (kept->data != NULL)
	{
		score_chunk(*kept, &scoring);
		pfree((char *) kept->data);
	}
	share.factor = -share.factor;
	score_chunk(leaders, &scoring);
	kept->data =
		memcpy(MemoryContextAlloc(scores->context, leaders.length), leaders.data, leaders.length);
	kept->length = leaders.length;
	scores->leaders_are_stale[term] = false;
}

void
window_scores_touch(WindowScores *scores, uint32 item)
{
	if (scores->column.tracks_changes || scores->old_scores != NULL)
		column_note_change(&scores->column, item);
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

void
window_scores_flag_items(const WindowScores *scores, bool *needed, uint32 count)
{
	for (uint32 item = 0; item < Min(count, scores->column.capacity); item++)
	{
		const Cell *cell = &scores->column.cells[item];

		needed[item] |= cell->has_line || cell->changed || cell->mark != 0 ||
		                cell->score.high != 0 || cell->score.low != 0;
	}
}

void
window_scores_renumber(WindowScores *scores, const uint32 *numbers, uint32 old_count,
                       uint32 new_count)
{
	Column old = scores->column;
	Column *column = &scores->column;

	Assert(scores->old_scores == NULL);
	*column = (Column){.context = old.context,
	                   .capacity = Min(new_count, old.capacity),
	                   .tracks_changes = old.tracks_changes};
	column->cells = array_resize(column->context, NULL, 0, column->capacity * sizeof(Cell));
	for (uint32 item = 0; item < Min(old_count, old.capacity); item++)
	{
		if (numbers[item] == FREED_ITEM)
			continue;
		column->cells[numbers[item]] = old.cells[item];
		column->cells[numbers[item]].changed = false;
		if (old.cells[item].changed)
			column_note_change(column, numbers[item]);
	}
	array_free(old.context, old.cells);
	array_free(old.context, old.changes);
}
