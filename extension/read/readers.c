/* The SQL functions that read one ranking. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "extension/read/arguments.h"
#include "extension/read/readers.h"
#include "extension/result.h"

void
ranked_columns(const Entry *entry, Datum *values, bool *nulls)
{
	values[0] = Int64GetDatum(entry->rank);
	values[1] = entry->item.data ? text_to_datum(entry->item) : 0;
	values[2] = Float8GetDatum(entry->score);
	nulls[0] = nulls[2] = entry->rank == 0;
	nulls[1] = entry->item.data == NULL;
}

Datum
return_entries(FunctionCallInfo fcinfo, RankingAnswer answer)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Datum values[RANKED_COLUMNS];
	bool nulls[RANKED_COLUMNS];

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	for (int64 i = 0; i < answer.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		ranked_columns(&answer.entries[i], values, nulls);
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

/* For the functions that take (board, item, period, at, segment). */
static RankingAnswer
ask_about_item(FunctionCallInfo fcinfo)
{
	Ranking ranking = ranking_argument(fcinfo, 2);
	Text item = text_argument(fcinfo, 1);

	return ranking_ask(&ranking, (RankingQuestion){.kind = ASK_RANKS, .items = &item, .count = 1});
}

PG_FUNCTION_INFO_V1(ranking_top);

Datum
ranking_top(PG_FUNCTION_ARGS)
{
	Ranking ranking = ranking_argument(fcinfo, 1);
	int n = count_argument(fcinfo, 2, "n");
	int skip = count_argument(fcinfo, 3, "skip");

	return return_entries(fcinfo, ranking_page(&ranking, skip, n));
}

PG_FUNCTION_INFO_V1(ranking_rank_of);

Datum
ranking_rank_of(PG_FUNCTION_ARGS)
{
	RankingAnswer answer = ask_about_item(fcinfo);
	Datum values[RANKED_COLUMNS];
	bool nulls[RANKED_COLUMNS];

	ranked_columns(&answer.entries[0], values, nulls);
	return result_row(fcinfo, values, nulls);
}

PG_FUNCTION_INFO_V1(ranking_ranks_of);

Datum
ranking_ranks_of(PG_FUNCTION_ARGS)
{
	Ranking ranking = ranking_argument(fcinfo, 2);
	int count = 0;
	Text *items = PG_ARGISNULL(1) ? NULL : texts_from_array(PG_GETARG_DATUM(1), &count);
	RankingQuestion question = {.kind = ASK_RANKS, .items = items, .count = count};

	return return_entries(fcinfo, ranking_ask(&ranking, question));
}

PG_FUNCTION_INFO_V1(ranking_around);

Datum
ranking_around(PG_FUNCTION_ARGS)
{
	Ranking ranking = ranking_argument(fcinfo, 2);
	Text item = text_argument(fcinfo, 1);
	int n = count_argument(fcinfo, 3, "n");
	RankingQuestion question = {.kind = ASK_AROUND, .items = &item, .count = n};

	return return_entries(fcinfo, ranking_ask(&ranking, question));
}

PG_FUNCTION_INFO_V1(ranking_size);

Datum
ranking_size(PG_FUNCTION_ARGS)
{
	Ranking ranking = ranking_argument(fcinfo, 1);

	PG_RETURN_INT64(ranking_page(&ranking, 0, 0).size);
}

PG_FUNCTION_INFO_V1(ranking_percentile_of);

Datum
ranking_percentile_of(PG_FUNCTION_ARGS)
{
	RankingAnswer answer = ask_about_item(fcinfo);
	int64 rank = answer.entries[0].rank;

	if (rank == 0)
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(100.0 * (double) (answer.size - rank + 1) / (double) answer.size);
}

/*
 * Calls a reader with its item, a bigint, as text. The arguments are copied, since the executor
 * fills in constants only once for all calls.
 */
static Datum
read_with_text_item(PGFunction reader, FunctionCallInfo fcinfo)
{
	FunctionCallInfo call = palloc(SizeForFunctionCallInfo(PG_NARGS()));
	char digits[MAXINT8LEN + 1];

	memcpy(call, fcinfo, SizeForFunctionCallInfo(PG_NARGS()));
	if (!PG_ARGISNULL(1))
		call->args[1].value =
			PointerGetDatum(cstring_to_text_with_len(digits, pg_lltoa(PG_GETARG_INT64(1), digits)));

	Datum result = reader(call);

	fcinfo->isnull = call->isnull;
	return result;
}

PG_FUNCTION_INFO_V1(ranking_rank_of_bigint);

Datum
ranking_rank_of_bigint(PG_FUNCTION_ARGS)
{
	return read_with_text_item(ranking_rank_of, fcinfo);
}

PG_FUNCTION_INFO_V1(ranking_percentile_of_bigint);

Datum
ranking_percentile_of_bigint(PG_FUNCTION_ARGS)
{
	return read_with_text_item(ranking_percentile_of, fcinfo);
}

PG_FUNCTION_INFO_V1(ranking_around_bigint);

Datum
ranking_around_bigint(PG_FUNCTION_ARGS)
{
	return read_with_text_item(ranking_around, fcinfo);
}
