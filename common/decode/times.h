/* Reads the many spellings of an event's time. */
#ifndef RANKING_TIMES_H
#define RANKING_TIMES_H

#include "common/base/clock.h"
#include "common/decode/steps.h"
#include "common/decode/time_pattern.h"

/* In seconds from PostgreSQL's epoch. */
#define UNIX_EPOCH (-SECS_FROM_1970_TO_2000)

typedef struct TimeFormat
{
	const Zone *zone;           /* for times that name none */
	const TimePattern *pattern; /* NULL for any form that needs no setting */
	bool local_epoch;           /* epoch numbers count on the zone's clocks, not in UTC */
} TimeFormat;

/*
 * Sets the time, or returns what is wrong, as in "is ...". elements is the result of a loop over
 * the value.
 */
extern const char *time_read(const Value *value, const Value *elements, const TimeFormat *format,
                             TimestampTz *at);

/* Likewise, for a time whose zone or offset is given apart, as in PHP's DateTime. */
extern const char *time_read_in_zone(Text local_time, Text zone_name, bool is_abbreviation,
                                     TimestampTz *at);

#define TIME_STRING_SIZE 40

/* Writes a finite time in UTC, as in 2026-03-14 01:15:30.5+00. */
extern void time_write(char *string, TimestampTz at);

#endif
