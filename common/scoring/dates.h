/*
 * Dates of the Gregorian calendar. As in PostgreSQL's date type, a day is numbered from 2000-01-01.
 * The year before 1 is 0.
 */
#ifndef RANKING_DATES_H
#define RANKING_DATES_H

#define DAYS_PER_400_YEARS 146097

typedef struct Date
{
	int year;
	int month; /* from 1 to 12 */
	int day;   /* from 1 to 31 */
} Date;

/* Divides by a positive number, rounding down. */
static inline int64
floor_divide(int64 dividend, int64 divisor)
{
	return dividend / divisor - (dividend % divisor < 0);
}

static inline bool
is_leap_year(int year)
{
	return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static inline int
days_in_month(int year, int month)
{
	static const uint8 lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

	return lengths[month - 1] + (month == 2 && is_leap_year(year));
}

/* The year must be later than -8000, which is before PostgreSQL's first. */
static pg_attribute_always_inline int
day_number(Date date)
{
	static const uint16 days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};

	/* Counting from the year -8000, which is 25 whole cycles before 2000, keeps these positive. */
	uint32 years = date.year + 8000;
	uint32 last = years - (date.month <= 2); /* the last year whose February has passed */
	uint32 leap_days = last / 4 - last / 100 + last / 400 + 1;

	return (int) (years * 365 + leap_days + days_before[date.month - 1]) + date.day - 1 -
	       25 * DAYS_PER_400_YEARS;
}

static inline Date
date_of_day(int day)
{
	/* Years of the average length give a guess that is at most one year out. */
	Date date = {2001 + (int) floor_divide((int64) day * 400, DAYS_PER_400_YEARS), 1, 1};

	while (day_number(date) > day)
		date.year--;
	date.day += day - day_number(date);
	while (date.day > days_in_month(date.year, date.month))
		date.day -= days_in_month(date.year, date.month++);
	return date;
}

/* Returns 0 for a Monday and 6 for a Sunday. Day 0 was a Saturday. */
static inline int
weekday(int day)
{
	return (day % 7 + 12) % 7;
}

#endif
