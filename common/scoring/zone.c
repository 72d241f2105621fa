/* Looks up a zone's offsets. */
#include "postgres.h"

#include "common/base/thread.h"
#include "common/scoring/dates.h"
#include "common/scoring/zone.h"

static inline int64
new_year(int year)
{
	return day_number((Date){year, 1, 1});
}

/* Moves a time that is past the table to the same moment of a year that has the same calendar. */
static pg_noinline int64
equivalent_time(int64 at)
{
	int year = date_of_day((int) (at / SECS_PER_DAY)).year;
	int other = ZONE_LAST_YEAR;

	while (is_leap_year(other) != is_leap_year(year) || (new_year(year) - new_year(other)) % 7 != 0)
		other--;
	return at - (new_year(year) - new_year(other)) * SECS_PER_DAY;
}

int
zone_offset(const Zone *zone, int64 at)
{
	const Transition *last = zone->transitions;

	Assert(zone->count > 0);
	if (unlikely(at >= new_year(ZONE_LAST_YEAR + 1) * SECS_PER_DAY))
		at = equivalent_time(at);
	for (int count = zone->count; count > 1; count -= count / 2)
		if (last[count / 2].at <= at)
			last += count / 2;
	return last->offset;
}

/* No offset is as much as a day, and no zone changes its offset twice within two days. */
WallTime
zone_offset_of_wall_time(const Zone *zone, int64 wall_time, int *offset)
{
	int before = zone_offset(zone, wall_time - SECS_PER_DAY);
	int after = zone_offset(zone, wall_time + SECS_PER_DAY);

	*offset = before;
	if (before == after)
		return WALL_TIME_UNIQUE;

	bool fits_before = zone_offset(zone, wall_time - before) == before;
	bool fits_after = zone_offset(zone, wall_time - after) == after;

	if (fits_before == fits_after)
		return fits_before ? WALL_TIME_REPEATED : WALL_TIME_SKIPPED;
	*offset = fits_before ? before : after;
	return WALL_TIME_UNIQUE;
}

int
local_time(const Zone *zone, TimestampTz at, struct pg_tm *tm)
{
	if (!IS_VALID_TIMESTAMP(at))
		thread_fail(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, "timestamp out of range");

	int64 seconds = floor_divide(at, USECS_PER_SEC);
	int offset = zone_offset(zone, seconds);
	int64 day = floor_divide(seconds + offset, SECS_PER_DAY);
	int time_of_day = (int) (seconds + offset - day * SECS_PER_DAY);
	Date date = date_of_day((int) day);

	*tm = (struct pg_tm){.tm_year = date.year,
	                     .tm_mon = date.month,
	                     .tm_mday = date.day,
	                     .tm_hour = time_of_day / SECS_PER_HOUR,
	                     .tm_min = time_of_day % SECS_PER_HOUR / SECS_PER_MINUTE,
	                     .tm_sec = time_of_day % SECS_PER_MINUTE};
	return offset;
}
