/* Scores a whole window from its stored totals, and puts it in order. */
#include "postgres.h"

#include "miscadmin.h"

#include "common/base/arrays.h"
#include "common/scoring/formula.h"
#include "common/scoring/score.h"
#include "common/storage/standings.h"
#include "common/storage/tree.h"

static void
add_term(const Board *board, const Term *term, ItemTable *items, Column *column)
{
	int64 window_id = tree_find(board, term->stored);
	Share share = {column, term->factor, term->carried};
	Scoring scoring = {board, items, &share, 1};

	if (window_id == 0)
		return;
	if (term->leaders_only)
		score_chunk(leaders_chunk(board, window_id), &scoring);
	else
		tree_visit_all(window_id, score_chunk, &scoring);
}

Standings
standings_compute(RankingId ranking)
{
	Column column = {.context = CurrentMemoryContext};
	Formula formula;
	ItemTable items;

	items_init(&items, 0);
	formula_for(ranking, &formula);
	for (int i = 0; i < formula.count; i++)
		add_term(ranking.board, &formula.terms[i], &items, &column);

	Standings standings = {
		.rows = array_resize(CurrentMemoryContext, NULL, 0, items.count * sizeof(Standing))};

	for (uint32 item = 0; item < items.count; item++)
	{
		double score;

		if (cell_ranks(&column.cells[item], &score))
			standings.rows[standings.count++] = (Standing){score, items_text(&items, item)};
	}
	return standings;
}

static inline int
compare_places(const Standing *a, const Standing *b)
{
	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return text_compare(b->item, a->item);
}

#define ST_SORT sort_places
#define ST_ELEMENT_TYPE Standing
#define ST_COMPARE(a, b) compare_places(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/*
 * Candidates are collected at the front of the array. Whenever there are twice as many as are
 * wanted, they are sorted and the worse half is dropped. A later row that is worse than the last
 * one kept is skipped at once.
 */
void
standings_sort(Standings *standings, int64 limit)
{
	Standing *rows = standings->rows;
	int64 wanted = Min(limit, standings->count);
	int64 kept = 0;
	bool has_threshold = false;

	for (int64 i = 0; i < standings->count && wanted > 0; i++)
	{
		if (has_threshold && compare_places(&rows[i], &rows[wanted - 1]) > 0)
			continue;
		rows[kept++] = rows[i];
		if (kept == 2 * wanted)
		{
			sort_places(rows, kept);
			kept = wanted;
			has_threshold = true;
		}
	}
	sort_places(rows, kept);
	standings->count = wanted;
}
