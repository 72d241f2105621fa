/*
 * Periods, and the windows into which they cut a time zone's time. All but period_named and
 * period_list may be called on any thread.
 */
#ifndef RANKING_CALENDAR_H
#define RANKING_CALENDAR_H

#include "utils/date.h"

#include "common/scoring/zone.h"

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
extern Period period_named(const char *name); /* raises an ERROR for an unknown name */
extern char *period_list(void);               /* all the names, joined for a message */
extern bool period_rolls(Period period);
extern bool period_carries(Period period);

/* Returns PERIOD_HOUR or PERIOD_DAY, whichever's stored totals this period is summed from. */
extern Period period_unit(Period period);

extern Window window_at(const Zone *zone, Period period, TimestampTz at);
extern Window window_before(const Zone *zone, Window window);
extern Window window_after(const Zone *zone, Window window);

static inline bool
window_equal(Window a, Window b)
{
	return a.period == b.period && a.start == b.start;
}

/* The local date on which a window starts. */
extern DateADT window_date(const Zone *zone, Window window);

#endif
