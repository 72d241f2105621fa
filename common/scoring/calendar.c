/*
 * Window arithmetic.
 *
 * Every instant has a label, which date_trunc's rules give and which never falls as time passes. A
 * window is the instants that share a label. Finding its bounds by search, rather than by adding
 * hours, makes them right for any change of offset, such as one at midnight or of half an hour.
 */
#include "postgres.h"

#include "common/scoring/calendar.h"
#include "common/scoring/dates.h"

typedef struct Position
{
	int64 label;
	Window guess; /* its bounds, unless the zone's offset changes within it */
} Position;

static Position
locate(const Zone *zone, Period period, TimestampTz at)
{
	struct pg_tm tm;
	int64 offset = local_time(zone, at, &tm) * USECS_PER_SEC;
	int64 day = day_number((Date){tm.tm_year, tm.tm_mon, tm.tm_mday});
	int days = 1;

	if (period_unit(period) != PERIOD_DAY)
	{
		int64 length = unit_length(period_unit(period));
		int64 time = tm.tm_hour * USECS_PER_HOUR + tm.tm_min * USECS_PER_MINUTE;
		TimestampTz start = day * USECS_PER_DAY + time - time % length - offset;

		return (Position){start, {period, start, start + length}};
	}
	if (period == PERIOD_WEEK)
	{
		day -= weekday((int) day);
		days = 7;
	}
	else if (period == PERIOD_MONTH)
	{
		day -= tm.tm_mday - 1;
		days = days_in_month(tm.tm_year, tm.tm_mon);
	}
	return (Position){
		day, {period, day * USECS_PER_DAY - offset, (day + days) * USECS_PER_DAY - offset}};
}

/*
 * Returns the first instant whose label is at least the one given. It lies within two days of the
 * guess.
 */
static TimestampTz
first_instant(const Zone *zone, Period period, int64 label, TimestampTz guess)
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
window_at(const Zone *zone, Period period, TimestampTz at)
{
	Position position = locate(zone, period, at);

	return (Window){period, first_instant(zone, period, position.label, position.guess.start),
	                first_instant(zone, period, position.label + 1, position.guess.end)};
}

Window
window_before(const Zone *zone, Window window)
{
	return window_at(zone, window.period, window.start - 1);
}

Window
window_after(const Zone *zone, Window window)
{
	return window_at(zone, window.period, window.end);
}

DateADT
window_date(const Zone *zone, Window window)
{
	return (DateADT) locate(zone, PERIOD_DAY, window.start).label;
}

Window
window_of_date(const Zone *zone, DateADT date)
{
	return window_at(zone, PERIOD_DAY, first_instant(zone, PERIOD_DAY, date, date * USECS_PER_DAY));
}
