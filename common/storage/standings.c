/* Scores a whole window from its stored totals, and puts it in order. */
#include "postgres.h"

#include "miscadmin.h"

#include "common/scoring/scoring.h"
#include "common/storage/leaders.h"
#include "common/storage/segments.h"
#include "common/storage/standings.h"
#include "common/storage/tree.h"

/* A term of the formula of one of the columns. */
typedef struct ColumnTerm
{
	Term term;
	Column *column;
} ColumnTerm;

static int
newest_first(const ListCell *first, const ListCell *second)
{
	TimestampTz a = ((const ColumnTerm *) lfirst(first))->term.stored.start;
	TimestampTz b = ((const ColumnTerm *) lfirst(second))->term.stored.start;

	return (a < b) - (a > b);
}

static List *
append_terms(List *terms, RankingId ranking, Column *column)
{
	Formula formula = formula_for(ranking);

	for (uint32 i = 0; i < formula.count; i++)
	{
		ColumnTerm *term = palloc(sizeof(ColumnTerm));

		*term = (ColumnTerm){formula.terms[i], column};
		terms = lappend(terms, term);
	}
	return terms;
}

/* Adds the stored window of the term at first, for all its terms. Returns where those end. */
static int
add_stored_window(RankingId ranking, ItemTable *items, const List *terms, int first)
{
	const Board *board = ranking.list->board;
	const ColumnTerm *head = list_nth(terms, first);
	const Grouping *grouping = head->column->grouping;
	int64 window_id = tree_find(board, head->term.stored);
	Scoring all = {board, items};
	Scoring leaders = {board, grouping != NULL ? grouping->groups : items};
	int end = first;

	for (; end < list_length(terms); end++)
	{
		const ColumnTerm *next = list_nth(terms, end);

		if (!window_equal(next->term.stored, head->term.stored))
			break;
		scoring_add_term(next->term.leaders_only ? &leaders : &all, next->column, next->term);
	}
	if (window_id != 0 && all.share_count > 0)
		tree_visit_audience(window_id, ranking.list->audience, score_chunk, &all);
	if (window_id != 0 && leaders.share_count > 0)
		score_chunk(leaders_chunk(ranking, grouping, window_id), &leaders);
	return end;
}

Columns
columns_compute(const RankingId *rankings, int count, const Grouping *grouping)
{
	Column *columns = palloc(count * sizeof(Column));
	ItemTable *items = grouping != NULL ? grouping->items : palloc(sizeof(ItemTable));
	List *terms = NIL;

	if (grouping == NULL)
		items_init(items, 0);
	for (int i = 0; i < count; i++)
	{
		columns[i] = (Column){CurrentMemoryContext, rankings[i].list, grouping};
		terms = append_terms(terms, rankings[i], &columns[i]);
	}
	list_sort(terms, newest_first);
	for (int next = 0; next < list_length(terms);)
		next = add_stored_window(rankings[0], items, terms, next);
	return (Columns){column_names(columns, items), columns};
}

Standings
standings_compute(RankingId ranking)
{
	Columns sums = columns_compute(&ranking, 1, grouping_load(ranking.list));
	Standings standings = {
		.rows = array_resize(CurrentMemoryContext, NULL, 0, sums.names->count * sizeof(Standing))};

	for (uint32 item = 0; item < sums.names->count; item++)
	{
		double score;

		if (column_ranks(sums.columns, item, &score))
			standings.rows[standings.count++] = (Standing){score, items_text(sums.names, item)};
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
