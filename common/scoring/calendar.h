/* The windows into which periods cut a time zone's time. Any thread may call these. */
#ifndef RANKING_CALENDAR_H
#define RANKING_CALENDAR_H

#include "utils/date.h"

#include "common/scoring/period.h"
#include "common/scoring/zone.h"

/* A rolling window is known by its last step: a 24h window has the bounds of its last hour. */
typedef struct Window
{
	Period period;
	TimestampTz start;
	TimestampTz end; /* exclusive */
} Window;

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

/* Returns the day that has this date or, if the zone skipped it, the next one. */
extern Window window_of_date(const Zone *zone, DateADT date);

#endif
