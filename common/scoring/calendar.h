/* Periods, and the windows into which they cut a time zone's time. */
#ifndef RANKING_CALENDAR_H
#define RANKING_CALENDAR_H

#include "pgtime.h"
#include "utils/date.h"

typedef enum Period
{
	PERIOD_HOUR,
	PERIOD_DAY,
	PERIOD_WEEK,
	PERIOD_MONTH,
	PERIOD_24H,
	PERIOD_7D,
	PERIOD_30D
} Period;

#define PERIOD_COUNT (PERIOD_30D + 1)

/* A rolling window is known by its last step: a 24h window has the bounds of its last hour. */
typedef struct Window
{
	Period period;
	TimestampTz start;
	TimestampTz end; /* exclusive */
} Window;

extern const char *period_name(Period period);
extern Period period_named(const char *name); /* an ERROR with a hint if there is none */
extern bool period_rolls(Period period);
extern bool period_carries(Period period);

/* PERIOD_HOUR or PERIOD_DAY: the stored totals that this period is made from. */
extern Period period_unit(Period period);

extern pg_tz *zone_named(const char *name);

extern Window window_at(pg_tz *zone, Period period, TimestampTz at);
extern Window window_before(pg_tz *zone, Window window);
extern Window window_after(pg_tz *zone, Window window);

/* The local date on which a window starts. */
extern DateADT window_date(pg_tz *zone, Window window);

/* The wall clock at an instant; returns seconds east of UTC. */
extern int local_time(pg_tz *zone, TimestampTz at, struct pg_tm *tm);

#endif
