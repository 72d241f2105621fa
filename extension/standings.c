/* ranking._standings, which gives history the first places of a window. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/numeric.h"

#include "common/storage/query.h"
#include "common/storage/standings.h"
#include "extension/read/arguments.h"

/* The result is rounded up. */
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

	RankingId ranking = named_ranking(fcinfo, 1);
	const Zone *zone = ranking.list->board->zone;

	/* A week or a month is taken as it stood at the end of that day. */
	ranking.window.end =
		window_at(zone, period_unit(ranking.window.period), PG_GETARG_TIMESTAMPTZ(2)).end;

	QueryScope scope = query_begin();
	Standings standings = standings_compute(ranking);

	query_end(scope);
	standings_sort(&standings, PG_ARGISNULL(4) ? PG_GETARG_INT32(3)
	                                           : percent_of(PG_GETARG_DATUM(4), standings.count));
	return_places(fcinfo, &standings);
	return (Datum) 0;
}
