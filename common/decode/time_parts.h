/* What the readers of written times share: the parts of a time, and how each is taken from text. */
#ifndef RANKING_TIME_PARTS_H
#define RANKING_TIME_PARTS_H

#include "common/base/decimal.h"
#include "common/scoring/dates.h"
#include "common/scoring/zone.h"

#define MAX_OFFSET_HOURS 18

typedef struct DateTime
{
	int year, month, day, hour, minute, second, microsecond;
} DateTime;

typedef struct Cursor
{
	const char *at;
	const char *end;
} Cursor;

/* Surrounding spaces are left out. */
static inline Cursor
cursor_on(Text text)
{
	text = text_trim(text);
	return (Cursor){text.data, text.data + text.length};
}

static inline bool
take(Cursor *cursor, char c)
{
	if (cursor->at == cursor->end || *cursor->at != c)
		return false;
	cursor->at++;
	return true;
}

static inline bool
take_two_digits(Cursor *cursor, int *value)
{
	if (cursor->end - cursor->at < 2 || !is_digit(cursor->at[0]) || !is_digit(cursor->at[1]))
		return false;
	*value = (cursor->at[0] - '0') * 10 + (cursor->at[1] - '0');
	cursor->at += 2;
	return true;
}

/* Two digits that may be left out, after a colon that may be. False if only the colon is there. */
static inline bool
take_optional_part(Cursor *cursor, int *value)
{
	bool colon = take(cursor, ':');

	return take_two_digits(cursor, value) || !colon;
}

static inline bool
is_letter(char c)
{
	return lower_case(c) >= 'a' && lower_case(c) <= 'z';
}

/* The word is in lower case, and the text may be in any. */
static pg_attribute_always_inline bool
take_word(Cursor *cursor, const char *word)
{
	const char *at = cursor->at;

	for (; *word != '\0'; word++, at++)
		if (at == cursor->end || lower_case(*at) != *word)
			return false;
	cursor->at = at;
	return true;
}

/* Takes the digits of a fraction of a second. Those past the microseconds are dropped. */
static pg_attribute_always_inline bool
take_fraction(Cursor *cursor, int *microseconds)
{
	static const int weights[] = {100000, 10000, 1000, 100, 10, 1};
	size_t digits = 0;

	for (; cursor->at < cursor->end && is_digit(*cursor->at); cursor->at++, digits++)
		if (digits < lengthof(weights))
			*microseconds += (*cursor->at - '0') * weights[digits];
	return digits > 0;
}

static pg_attribute_always_inline bool
take_utc(Cursor *cursor)
{
	if (take(cursor, 'Z') || take(cursor, 'z'))
		return true;
	return cursor->at < cursor->end && is_letter(*cursor->at) &&
	       (take_word(cursor, "utc") || take_word(cursor, "gmt") || take_word(cursor, "ut"));
}

static inline bool
at_sign(const Cursor *cursor)
{
	return cursor->at < cursor->end && (*cursor->at == '+' || *cursor->at == '-');
}

/* Takes +09, +0900 or +09:00, as seconds. The cursor must be at the sign. */
static pg_attribute_always_inline bool
take_offset(Cursor *cursor, int *offset)
{
	int sign = *cursor->at++ == '-' ? -1 : 1;
	int hours, minutes = 0, seconds = 0;

	if (!take_two_digits(cursor, &hours) || !take_optional_part(cursor, &minutes) ||
	    !take_optional_part(cursor, &seconds) || hours > MAX_OFFSET_HOURS || minutes > 59 ||
	    seconds > 59)
		return false;
	*offset = sign * (hours * SECS_PER_HOUR + minutes * SECS_PER_MINUTE + seconds);
	return true;
}

extern bool take_digits(Cursor *cursor, int least, int most, int *value);

/* These take an English name, whole or as its first three letters. */
extern bool take_month_name(Cursor *cursor, int *month);
extern bool take_day_name(Cursor *cursor);

static pg_attribute_always_inline bool
date_time_is_valid(const DateTime *time)
{
	bool end_of_day = time->hour == 24 && time->minute + time->second + time->microsecond == 0;

	return time->year >= 1 && time->year <= 9999 && time->month >= 1 && time->month <= 12 &&
	       time->day >= 1 &&
	       (time->day <= 28 || time->day <= days_in_month(time->year, time->month)) &&
	       (time->hour < 24 || end_of_day) && time->minute < 60 && time->second <= 60;
}

/* Converts microseconds on a zone's clocks, or returns what is wrong, as in "has ...". */
extern const char *instant_in_zone(int64 wall_time, const Zone *zone, TimestampTz *at);

/* Converts a local time by its zone if it has one, or else by its offset. */
static pg_attribute_always_inline const char *
instant_of(const DateTime *time, const Zone *zone, int offset, TimestampTz *at)
{
	if (!date_time_is_valid(time))
		return "is not a real date and time";

	int64 day = day_number((Date){time->year, time->month, time->day});
	int seconds = time->hour * SECS_PER_HOUR + time->minute * SECS_PER_MINUTE + time->second;
	int64 wall_time = (day * SECS_PER_DAY + seconds) * USECS_PER_SEC + time->microsecond;

	if (zone != NULL)
		return instant_in_zone(wall_time, zone, at);
	*at = wall_time - offset * USECS_PER_SEC;
	return NULL;
}

#endif
