/* Reads and checks the readers' arguments. */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "common/base/clock.h"
#include "common/storage/boards.h"
#include "extension/read/arguments.h"

/* Times must lie in the years 1 to 9999, so that stepping to a nearby window can't overflow. */
#define EARLIEST_TIME (INT64CONST(-730119) * USECS_PER_DAY)
#define LATEST_TIME (INT64CONST(2921940) * USECS_PER_DAY)

static Period
period_argument(FunctionCallInfo fcinfo, int position)
{
	if (PG_ARGISNULL(position))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("period must not be null"),
		        errhint("Leave it out to read the day."));
	return period_named(text_to_cstring(PG_GETARG_TEXT_PP(position)));
}

static void
check_retained(const Ranking *ranking)
{
	const Board *board = ranking->id.board;
	Period unit = period_unit(ranking->id.window.period);
	TimestampTz oldest = board_retains_from(board, unit, clock_now());

	if (ranking->id.window.end > oldest)
		return;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("that %s window is outside the retention of board \"%s\"",
	               period_name(ranking->id.window.period), board->name),
	        errdetail("Its %s reaches back to %s.",
	                  unit == PERIOD_HOUR ? "hourly_retention" : "retention",
	                  timestamptz_to_str(oldest)),
	        errhint("The first places of older windows are in ranking.%s.",
	                unit == PERIOD_HOUR ? "hourly_top" : "daily_top"));
}

static Ranking
window_argument(FunctionCallInfo fcinfo, int period_position, int at_position, TimestampTz *at)
{
	const Board *board = board_argument(fcinfo);
	Period period = period_argument(fcinfo, period_position);

	*at = PG_ARGISNULL(at_position) ? clock_now() : PG_GETARG_TIMESTAMPTZ(at_position);
	if (*at < EARLIEST_TIME || *at >= LATEST_TIME)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("at must be a time in the years 1 to 9999"),
		        errhint("Leave it out to read the current window."));

	Ranking ranking = ranking_at(board, period, *at);

	if (!PG_ARGISNULL(at_position))
		check_retained(&ranking);
	return ranking;
}

Ranking
ranking_argument(FunctionCallInfo fcinfo, int period_position)
{
	TimestampTz at;
	Ranking ranking = window_argument(fcinfo, period_position, PG_NARGS() - 2, &at);

	ranking.segment = text_argument(fcinfo, PG_NARGS() - 1);
	if (ranking.segment.length > MAX_ITEM_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("segment is %d bytes long", ranking.segment.length),
		        errhint("A segment has at most %d bytes.", MAX_ITEM_BYTES));
	return ranking;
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
	TimestampTz at;

	window_argument(fcinfo, 1, 2, &at);
	PG_RETURN_TIMESTAMPTZ(at);
}
