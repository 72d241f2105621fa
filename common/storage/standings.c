/* Scores a whole window from its stored totals, and puts it in order. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/numeric.h"

#include "common/storage/boards.h"
#include "common/scoring/formula.h"
#include "common/storage/query.h"
#include "common/scoring/score.h"
#include "common/storage/standings.h"
#include "common/base/arrays.h"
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
standings_compute(const Board *board, Window window)
{
	Column column = {.context = CurrentMemoryContext};
	Formula formula;
	ItemTable items;

	items_init(&items, 0);
	formula_for(board, window, &formula);
	for (int i = 0; i < formula.count; i++)
		add_term(board, &formula.terms[i], &items, &column);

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
 * Candidates gather at the front. Whenever there are twice as many as are wanted, they are sorted
 * and halved, and the last one kept turns away most of the rows that follow.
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

/* Rounded up. */
static int64
percent_of(Datum percent, int64 count)
{
	Datum product = DirectFunctionCall2(numeric_mul, percent,
	                                    NumericGetDatum(int64_div_fast_to_numeric(count, 2)));

	return DatumGetInt64(
		DirectFunctionCall1(numeric_int8, DirectFunctionCall1(numeric_ceil, product)));
}

static void
return_places(FunctionCallInfo fcinfo, const Standings *standings)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	int64 rank = 1;

	InitMaterializedSRF(fcinfo, 0);
	for (int64 i = 0; i < standings->count; i++)
	{
		const Standing *row = &standings->rows[i];

		if (i > 0 && row->score != row[-1].score)
			rank = i + 1;

		Datum values[] = {Int64GetDatum(i + 1), Int64GetDatum(rank), text_to_datum(row->item),
		                  Float8GetDatum(row->score)};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

PG_FUNCTION_INFO_V1(ranking_standings);
Datum
ranking_standings(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2) || PG_ARGISNULL(3))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("only percent may be null"));

	const Board *board = board_with_id(PG_GETARG_INT32(0));
	Period period = period_named(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	QueryScope scope = query_begin();
	Standings standings =
		standings_compute(board, window_at(board->zone, period, PG_GETARG_TIMESTAMPTZ(2)));

	query_end(scope);
	standings_sort(&standings, PG_ARGISNULL(4) ? PG_GETARG_INT32(3)
	                                           : percent_of(PG_GETARG_DATUM(4), standings.count));
	return_places(fcinfo, &standings);
	return (Datum) 0;
}
