/*
 * Window arithmetic.
 *
 * Every instant has a label, which date_trunc's rules give and which never falls as time passes. A
 * window is the instants that share a label. Finding its bounds by search, rather than by adding
 * hours, makes them right for any change of offset, such as one at midnight or of half an hour.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "common/scoring/calendar.h"

static const char *const period_names[PERIOD_COUNT] = {"hour", "day", "week", "month",
                                                       "24h",  "7d",  "30d"};

const char *
period_name(Period period)
{
	return period_names[period];
}

Period
period_named(const char *name)
{
	for (int period = 0; period < PERIOD_COUNT; period++)
		if (strcmp(name, period_names[period]) == 0)
			return period;

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown period \"%s\"", name),
	        errhint("The periods are hour, day, week, month, 24h, 7d and 30d."));
}

bool
period_rolls(Period period)
{
	return period >= PERIOD_24H;
}

bool
period_carries(Period period)
{
	return period <= PERIOD_DAY;
}

Period
period_unit(Period period)
{
	return period == PERIOD_HOUR || period == PERIOD_24H ? PERIOD_HOUR : PERIOD_DAY;
}

int
local_time(pg_tz *zone, TimestampTz at, struct pg_tm *tm)
{
	int west;
	fsec_t fraction;

	if (TIMESTAMP_NOT_FINITE(at) || timestamp2tm(at, &west, tm, &fraction, NULL, zone) != 0)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
		        errmsg("timestamp out of range"));
	return -west;
}

typedef struct Position
{
	int64 label;
	Window guess; /* right unless the offset changes within it */
} Position;

static Position
locate(pg_tz *zone, Period period, TimestampTz at)
{
	struct pg_tm tm;
	int64 offset = local_time(zone, at, &tm) * USECS_PER_SEC;
	int64 day = date2j(tm.tm_year, tm.tm_mon, tm.tm_mday) - POSTGRES_EPOCH_JDATE;
	int days = 1;

	if (period_unit(period) == PERIOD_HOUR)
	{
		TimestampTz start = day * USECS_PER_DAY + tm.tm_hour * USECS_PER_HOUR - offset;

		return (Position){start, {period, start, start + USECS_PER_HOUR}};
	}
	if (period == PERIOD_WEEK)
	{
		day -= (j2day((int) day + POSTGRES_EPOCH_JDATE) + 6) % 7;
		days = 7;
	}
	else if (period == PERIOD_MONTH)
	{
		day -= tm.tm_mday - 1;
		days = day_tab[isleap(tm.tm_year)][tm.tm_mon - 1];
	}
	return (Position){
		day, {period, day * USECS_PER_DAY - offset, (day + days) * USECS_PER_DAY - offset}};
}

/* The first instant whose label is at least the one given. It lies within two days of the guess. */
static TimestampTz
first_instant(pg_tz *zone, Period period, int64 label, TimestampTz guess)
{
	bool reached = locate(zone, period, guess).label >= label;

	if (reached && locate(zone, period, guess - 1).label < label)
		return guess;

	TimestampTz before = reached ? guess - 2 * USECS_PER_DAY : guess;
	TimestampTz within = reached ? guess : guess + 2 * USECS_PER_DAY;

	while (within - before > 1)
	{
		TimestampTz middle = before + (within - before) / 2;

		if (locate(zone, period, middle).label >= label)
			within = middle;
		else
			before = middle;
	}
	return within;
}

Window
window_at(pg_tz *zone, Period period, TimestampTz at)
{
	Position position = locate(zone, period, at);

	return (Window){period, first_instant(zone, period, position.label, position.guess.start),
	                first_instant(zone, period, position.label + 1, position.guess.end)};
}

Window
window_before(pg_tz *zone, Window window)
{
	return window_at(zone, window.period, window.start - 1);
}

Window
window_after(pg_tz *zone, Window window)
{
	return window_at(zone, window.period, window.end);
}

DateADT
window_date(pg_tz *zone, Window window)
{
	return (DateADT) locate(zone, PERIOD_DAY, window.start).label;
}

pg_tz *
zone_named(const char *name)
{
	pg_tz *zone = pg_tzset(name);

	if (zone == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("time zone \"%s\" not recognized", name));
	return zone;
}

PG_FUNCTION_INFO_V1(ranking_window_at);
Datum
ranking_window_at(PG_FUNCTION_ARGS)
{
	pg_tz *zone = zone_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	Period period = period_named(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	Window window = window_at(zone, period, PG_GETARG_TIMESTAMPTZ(2));
	Datum values[] = {TimestampTzGetDatum(window.start), TimestampTzGetDatum(window.end)};
	bool nulls[lengthof(values)] = {0};
	TupleDesc columns;

	get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}
