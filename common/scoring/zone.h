/*
 * A time zone as a table of its offsets from UTC. PostgreSQL's own zone functions keep static
 * state, whereas a Zone never changes and so may be used on any thread. See zone_data.h for how
 * to get one.
 *
 * Times here are in seconds from 2000-01-01, and offsets are in seconds east of UTC.
 */
#ifndef RANKING_ZONE_H
#define RANKING_ZONE_H

#include "datatype/timestamp.h"
#include "pgtime.h"

/*
 * A table ends with this year. By its last 28 years every zone follows a yearly rule, and those
 * years have every arrangement of weekdays, so one of them can stand for any later year.
 */
#define ZONE_LAST_YEAR 2128

typedef struct Transition
{
	int64 at;
	int offset; /* from then on */
} Transition;

typedef struct Zone
{
	int count;
	const Transition *transitions; /* in order; the first also holds for all earlier times */
} Zone;

extern int zone_offset(const Zone *zone, int64 at);

typedef enum WallTime
{
	WALL_TIME_UNIQUE,
	WALL_TIME_REPEATED, /* the clocks went back over it */
	WALL_TIME_SKIPPED   /* the clocks went forward over it */
} WallTime;

/* Finds the offset at which the zone's clocks show a time. At a change, it is the earlier one. */
extern WallTime zone_offset_of_wall_time(const Zone *zone, int64 wall_time, int *offset);

/* Sets the date and time of day at an instant, and returns the offset. Fails if it is infinite. */
extern int local_time(const Zone *zone, TimestampTz at, struct pg_tm *tm);

#endif
