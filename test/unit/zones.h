/* Small zones with the oddities of real ones, and a way to write times. */
#ifndef RANKING_UNIT_ZONES_H
#define RANKING_UNIT_ZONES_H

#include <time.h>

#include "common/scoring/zone.h"

#define UNIX_TIME_OF_2000 946684800
#define HOURS(count) ((int) ((count) *SECS_PER_HOUR))

/* Seconds from 2000, by the C library's calendar. */
static inline int64
utc_seconds(int year, int month, int day, int hour, int minute)
{
	struct tm tm = {.tm_year = year - 1900,
	                .tm_mon = month - 1,
	                .tm_mday = day,
	                .tm_hour = hour,
	                .tm_min = minute};

	return timegm(&tm) - UNIX_TIME_OF_2000;
}

#define UTC(...) (utc_seconds(__VA_ARGS__) * USECS_PER_SEC)

/* The zone lasts until the end of the enclosing block. */
#define ZONE(first_offset, ...)                                                                    \
	(&(Zone){1 + lengthof(((Transition[]){__VA_ARGS__})),                                          \
	         (Transition[]){{PG_INT64_MIN, first_offset}, __VA_ARGS__}})

#define CHICAGO_2025                                                                               \
	ZONE(HOURS(-6), {utc_seconds(2025, 3, 9, 8, 0), HOURS(-5)},                                    \
	     {utc_seconds(2025, 11, 2, 7, 0), HOURS(-6)})

/* Its summer time is half an hour. */
#define LORD_HOWE_2024                                                                             \
	ZONE(HOURS(11), {utc_seconds(2024, 4, 6, 15, 0), HOURS(10.5)},                                 \
	     {utc_seconds(2024, 10, 5, 15, 30), HOURS(11)})

/* It had no 30 December 2011. */
#define APIA_2011 ZONE(HOURS(-10), {utc_seconds(2011, 12, 30, 10, 0), HOURS(14)})

/* Its clocks changed at midnight. */
#define SAO_PAULO_2017                                                                             \
	ZONE(HOURS(-3), {utc_seconds(2017, 10, 15, 3, 0), HOURS(-2)},                                  \
	     {utc_seconds(2018, 2, 18, 2, 0), HOURS(-3)})

#define KATHMANDU ZONE(HOURS(5.5), {utc_seconds(1985, 12, 31, 18, 30), HOURS(5.75)})

#endif
