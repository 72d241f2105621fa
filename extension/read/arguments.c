/* Reads and checks the readers' arguments. */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "common/base/clock.h"
#include "common/storage/boards.h"
#include "extension/overflow.h"
#include "extension/read/arguments.h"
#include "extension/read/readable.h"

/* Times must lie in the years 1 to 9999, so that stepping to a nearby window can't overflow. */
#define EARLIEST_DAY (-730119)
#define LATEST_DAY 2921940

Period
period_argument(FunctionCallInfo fcinfo, int position, const RankingList *list)
{
	Period period = PG_ARGISNULL(position)
	                    ? list_default_period(list)
	                    : period_named(text_to_cstring(PG_GETARG_TEXT_PP(position)));

	check_period(list, period);
	return period;
}

static TimestampTz
time_argument(FunctionCallInfo fcinfo, int position)
{
	TimestampTz at = PG_ARGISNULL(position) ? clock_now() : PG_GETARG_TIMESTAMPTZ(position);

	if (at < EARLIEST_DAY * USECS_PER_DAY || at >= LATEST_DAY * USECS_PER_DAY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("at must be a time in the years 1 to 9999"),
		        errhint("Leave it out to read the current window."));
	return at;
}

Window
date_argument(FunctionCallInfo fcinfo, int position, const Zone *zone, Window otherwise)
{
	if (PG_ARGISNULL(position))
		return otherwise;
	if (PG_GETARG_DATEADT(position) < EARLIEST_DAY || PG_GETARG_DATEADT(position) >= LATEST_DAY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("since and until must be dates in the years 1 to 9999"));
	return window_of_date(zone, PG_GETARG_DATEADT(position));
}

void
check_date_order(Window since, Window until)
{
	if (since.start > until.start)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("since is later than until"),
		        errhint("Both dates are included, and until is today unless it is given."));
}

Text
segment_argument(FunctionCallInfo fcinfo, int position)
{
	Text segment = text_argument(fcinfo, position);

	if (segment.length > MAX_ITEM_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("segment is %d bytes long", segment.length),
		        errhint("A segment has at most %d bytes.", MAX_ITEM_BYTES));
	return segment;
}

Ranking
window_argument(FunctionCallInfo fcinfo, const RankingList *list, int period_position,
                int at_position)
{
	Period period = period_argument(fcinfo, period_position, list);
	Ranking ranking = ranking_at(list, period, time_argument(fcinfo, at_position));

	if (!PG_ARGISNULL(at_position))
		check_retained(ranking.id);
	warn_of_overflow_in(ranking.id);
	return ranking;
}

Ranking
ranking_argument(FunctionCallInfo fcinfo, int period_position)
{
	Ranking ranking =
		window_argument(fcinfo, list_argument(fcinfo), period_position, PG_NARGS() - 2);

	ranking.segment = segment_argument(fcinfo, PG_NARGS() - 1);
	return ranking;
}

RankingId
named_ranking(FunctionCallInfo fcinfo, int period_position)
{
	Period period = period_named(text_to_cstring(PG_GETARG_TEXT_PP(period_position)));

	return ranking_at(list_argument(fcinfo), period, PG_GETARG_TIMESTAMPTZ(period_position + 1)).id;
}

int
count_argument(FunctionCallInfo fcinfo, int position, const char *name)
{
	if (PG_ARGISNULL(position) || PG_GETARG_INT64(position) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s must be 0 or more", name),
		        errhint("It is a number of rows; ranking.size tells how many there are."));

	/* No ranking has more rows than this. */
	return (int) Min(PG_GETARG_INT64(position), PG_INT32_MAX);
}

Text
text_argument(FunctionCallInfo fcinfo, int position)
{
	return PG_ARGISNULL(position) ? (Text){0} : text_from_datum(PG_GETARG_DATUM(position));
}

Text *
texts_from_array(Datum array, int *count)
{
	Datum *elements;
	bool *nulls;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements,
	                  &nulls, count);

	Text *texts = palloc(*count * sizeof(Text));

	for (int i = 0; i < *count; i++)
		texts[i] = nulls[i] ? (Text){0} : text_from_datum(elements[i]);
	return texts;
}

PG_FUNCTION_INFO_V1(ranking_readable_at);

Datum
ranking_readable_at(PG_FUNCTION_ARGS)
{
	window_argument(fcinfo, list_argument(fcinfo), 1, 2);
	PG_RETURN_TIMESTAMPTZ(time_argument(fcinfo, 2));
}

PG_FUNCTION_INFO_V1(ranking_default_period);

Datum
ranking_default_period(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(period_name(list_default_period(list_argument(fcinfo))));
}
