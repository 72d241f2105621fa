/* Reads the many spellings of an event's time. */
#ifndef RANKING_TIMES_H
#define RANKING_TIMES_H

#include "common/decode/steps.h"
#include "common/scoring/zone.h"

/* In seconds from PostgreSQL's epoch. */
#define UNIX_EPOCH ((int64) (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * SECS_PER_DAY)

/*
 * Sets the time, or returns what is wrong, as in "is ...". elements is the result of a loop over
 * the value, and the zone is for times that name none.
 */
extern const char *time_read(const Value *value, const Value *elements, const Zone *zone,
                             TimestampTz *at);

#define TIME_STRING_SIZE 40

/* Writes a finite time in UTC, as in 2026-03-14 01:15:30.5+00. */
extern void time_write(char *string, TimestampTz at);

#endif
