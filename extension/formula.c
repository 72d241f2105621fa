/* SQL functions through which history, expiry and explain_score learn the score formula. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/numeric.h"

#include "common/scoring/formula.h"
#include "common/scoring/zone_data.h"
#include "common/storage/boards.h"
#include "common/storage/leaders.h"
#include "common/storage/query.h"
#include "common/storage/segments.h"
#include "common/storage/tree.h"
#include "extension/read/arguments.h"
#include "extension/result.h"

PG_FUNCTION_INFO_V1(ranking_carry_depth);
Datum
ranking_carry_depth(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(CARRY_DEPTH);
}

PG_FUNCTION_INFO_V1(ranking_carried_windows);
Datum
ranking_carried_windows(PG_FUNCTION_ARGS)
{
	const RankingList *list = board_own_list(board_with_id(PG_GETARG_INT32(0)));

	/* Every hour and every day has as many terms, and all but its own are carried. */
	PG_RETURN_INT32(formula_for(ranking_at(list, PERIOD_DAY, 0).id).count - 1);
}

PG_FUNCTION_INFO_V1(ranking_stored_range);
Datum
ranking_stored_range(PG_FUNCTION_ARGS)
{
	RankingId ranking = named_ranking(fcinfo, 1);
	Datum values[] = {CStringGetTextDatum(period_name(period_unit(ranking.window.period))),
	                  TimestampTzGetDatum(formula_reaches_from(ranking)),
	                  TimestampTzGetDatum(ranking.window.end)};

	return result_row(fcinfo, values, (bool[lengthof(values)]){0});
}

PG_FUNCTION_INFO_V1(ranking_oldest_needed);
Datum
ranking_oldest_needed(PG_FUNCTION_ARGS)
{
	const Zone *zone = zone_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	Period unit = period_named(text_to_cstring(PG_GETARG_TEXT_PP(1)));

	PG_RETURN_TIMESTAMPTZ(formula_needed_from(zone, unit, PG_GETARG_TIMESTAMPTZ(2)));
}

PG_FUNCTION_INFO_V1(ranking_item_terms);
Datum
ranking_item_terms(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	RankingId ranking = named_ranking(fcinfo, 2);
	Text item = text_from_datum(PG_GETARG_DATUM(1));
	Formula formula = formula_for(ranking);

	InitMaterializedSRF(fcinfo, 0);

	QueryScope scope = query_begin();
	const Grouping *grouping = ranking.list->carry_top > 0 ? grouping_load(ranking.list) : NULL;

	for (const Term *term = formula.terms; term < formula.terms + formula.count; term++)
	{
		int64 window_id = tree_find(ranking.list->board, term->stored);

		if (window_id == 0 ||
		    (term->leaders_only && !leaders_include(ranking, grouping, window_id, item)))
			continue;

		Datum values[] = {Int64GetDatum(window_id), BoolGetDatum(term->kind == TERM_CARRIED),
		                  NumericGetDatum(int64_div_fast_to_numeric(term->factor, 6)),
		                  BoolGetDatum(term->kind == TERM_EXPECTED)};
		bool nulls[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	query_end(scope);
	return (Datum) 0;
}
