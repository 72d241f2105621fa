/*
 * Reads ISO 8601, epoch numbers and Jackson's arrays. PostgreSQL's own parser would guess at
 * 03/04/2026 and take "now". Fractions are cut to microseconds, never rounded into the next window.
 */
#include "postgres.h"

#include "common/base/decimal.h"
#include "common/decode/times.h"
#include "common/scoring/dates.h"
#include "common/scoring/zone_data.h"

#define UNIX_EPOCH ((int64) (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * SECS_PER_DAY)
#define UNIX_YEAR_10000 INT64CONST(253402300800)
#define MAX_OFFSET_HOURS 18

#define UNREADABLE "is not an ISO 8601 date and time, or an epoch number"
#define OUT_OF_RANGE "is out of range"

typedef struct Clock
{
	int year, month, day, hour, minute, second, microsecond;
} Clock;

typedef struct Cursor
{
	const char *at;
	const char *end;
} Cursor;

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
take_date(Cursor *cursor, Clock *clock)
{
	int century;

	if (!take_two_digits(cursor, &century) || !take_two_digits(cursor, &clock->year))
		return false;
	clock->year += century * 100;

	bool dashes = take(cursor, '-');

	return take_two_digits(cursor, &clock->month) && take(cursor, '-') == dashes &&
	       take_two_digits(cursor, &clock->day);
}

static inline bool
take_time_of_day(Cursor *cursor, Clock *clock)
{
	static const int weights[] = {100000, 10000, 1000, 100, 10, 1};
	size_t digits = 0;

	if (!take_two_digits(cursor, &clock->hour))
		return false;
	take(cursor, ':');
	if (!take_two_digits(cursor, &clock->minute))
		return false;

	const char *after_minute = cursor->at;

	if (!take_optional_part(cursor, &clock->second))
		return false;
	if (cursor->at == after_minute || !(take(cursor, '.') || take(cursor, ',')))
		return true;
	for (; cursor->at < cursor->end && is_digit(*cursor->at); cursor->at++, digits++)
		if (digits < lengthof(weights))
			clock->microsecond += (*cursor->at - '0') * weights[digits];
	return digits > 0;
}

static inline bool
take_utc(Cursor *cursor)
{
	if (take(cursor, 'Z') || take(cursor, 'z'))
		return true;
	if (cursor->end - cursor->at < 3 ||
	    (memcmp(cursor->at, "UTC", 3) != 0 && memcmp(cursor->at, "GMT", 3) != 0))
		return false;
	cursor->at += 3;
	return true;
}

/* Takes +09, +0900 or +09:00, and the abbreviation that Go writes after it. */
static inline bool
take_offset(Cursor *cursor, int *offset)
{
	int sign = *cursor->at++ == '-' ? -1 : 1;
	int hours, minutes = 0, seconds = 0;

	if (!take_two_digits(cursor, &hours) || !take_optional_part(cursor, &minutes) ||
	    !take_optional_part(cursor, &seconds) || hours > MAX_OFFSET_HOURS || minutes > 59 ||
	    seconds > 59)
		return false;
	*offset = sign * (hours * SECS_PER_HOUR + minutes * SECS_PER_MINUTE + seconds);
	if (take(cursor, ' '))
	{
		const char *start = cursor->at;

		while (cursor->at < cursor->end && *cursor->at >= 'A' && *cursor->at <= 'Z')
			cursor->at++;
		return cursor->at - start != 2; /* AM or PM */
	}
	return true;
}

static inline bool
clock_is_valid(const Clock *clock)
{
	bool end_of_day = clock->hour == 24 && clock->minute + clock->second + clock->microsecond == 0;

	return clock->year >= 1 && clock->year <= 9999 && clock->month >= 1 && clock->month <= 12 &&
	       clock->day >= 1 &&
	       (clock->day <= 28 || clock->day <= days_in_month(clock->year, clock->month)) &&
	       (clock->hour < 24 || end_of_day) && clock->minute < 60 && clock->second <= 60;
}

/* By the zone if there is one, or else by the offset. */
static inline const char *
instant_of(const Clock *clock, const Zone *zone, int offset, TimestampTz *at)
{
	if (!clock_is_valid(clock))
		return "is not a real date and time";

	int64 day = day_number((Date){clock->year, clock->month, clock->day});
	int seconds = clock->hour * SECS_PER_HOUR + clock->minute * SECS_PER_MINUTE + clock->second;
	int64 wall_time = day * SECS_PER_DAY + seconds;
	WallTime kind =
		zone != NULL ? zone_offset_of_wall_time(zone, wall_time, &offset) : WALL_TIME_UNIQUE;

	if (kind == WALL_TIME_REPEATED)
		return "has no offset, and is ambiguous because the clocks went back over it";
	if (kind == WALL_TIME_SKIPPED)
		return "has no offset, and does not exist because the clocks went forward over it";
	*at = (wall_time - offset) * USECS_PER_SEC + clock->microsecond;
	return NULL;
}

/* What follows the time of day: an offset, a zone in brackets, both or neither. */
static inline const char *
read_zone(Cursor *cursor, const Zone **zone, int *offset)
{
	take(cursor, ' ');
	if (take_utc(cursor))
		*zone = NULL;
	if (cursor->at < cursor->end && (*cursor->at == '+' || *cursor->at == '-'))
	{
		if (!take_offset(cursor, offset))
			return UNREADABLE;
		*zone = NULL;
	}
	if (cursor->at == cursor->end)
		return NULL;
	if (!take(cursor, '[') || cursor->end[-1] != ']')
		return UNREADABLE;
	if (*zone != NULL &&
	    (*zone = iana_zone((Text){cursor->at, (int) (cursor->end - cursor->at - 1)})) == NULL)
		return "names an unknown time zone";
	return NULL;
}

static const char *
read_epoch(Text text, TimestampTz *at)
{
	Decimal number;

	if (!decimal_read(text, &number))
		return UNREADABLE;

	int magnitude = number.coefficient != 0 ? number.digits + number.exponent : PG_INT32_MIN;
	int to_microseconds = magnitude <= 11 ? 6 : magnitude <= 14 ? 3 : magnitude <= 17 ? 0 : -3;
	int shift = number.exponent + to_microseconds;
	uint64 microseconds = 0;

	if (magnitude > 21 || (number.negative && number.coefficient != 0))
		return OUT_OF_RANGE;
	if (magnitude > -6)
		microseconds = shift >= 0 ? number.coefficient * (uint64) power_of_ten(shift)
		                          : number.coefficient / (uint64) power_of_ten(-shift);
	if (microseconds >= UNIX_YEAR_10000 * USECS_PER_SEC)
		return OUT_OF_RANGE;
	*at = (int64) microseconds + UNIX_EPOCH * USECS_PER_SEC;
	return NULL;
}

static const char *
read_string(Text text, const Zone *zone, TimestampTz *at)
{
	Cursor cursor = {text.data, text.data + text.length};
	Clock clock = {0};
	int offset = 0;

	if (!take_date(&cursor, &clock) ||
	    !(take(&cursor, 'T') || take(&cursor, ' ') || take(&cursor, 't')))
		return read_epoch(text, at);
	if (!take_time_of_day(&cursor, &clock))
		return UNREADABLE;

	const char *fault = read_zone(&cursor, &zone, &offset);

	return fault != NULL ? fault : instant_of(&clock, zone, offset, at);
}

static const char *
read_array(const JsonNode *array, const Zone *zone, TimestampTz *at)
{
	const char *fault = "is not an array of year, month, day, hour, minute, second and nanosecond";
	int parts[7] = {0};

	if (array->length < 5 || array->length > lengthof(parts))
		return fault;
	for (uint32 i = 0; i < array->length; i++)
	{
		const JsonNode *part = array + 1 + i;
		Decimal number;

		if ((part->kind != JSON_INTEGER && part->kind != JSON_STRING) ||
		    !decimal_read((Text){part->text, (int) part->length}, &number) || number.negative ||
		    number.exponent != 0 || number.digits > (i == 6 ? 9 : 4))
			return fault;
		parts[i] = (int) number.coefficient;
	}

	Clock clock = {parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6] / 1000};

	return instant_of(&clock, zone, 0, at);
}

const char *
time_read(const JsonNode *node, const Zone *zone, TimestampTz *at)
{
	Text text = {node->text, (int) node->length};

	if (node->kind == JSON_STRING)
		return read_string(text_trim(text), zone, at);
	if (node->kind == JSON_INTEGER || node->kind == JSON_NUMBER)
		return read_epoch(text, at);
	return node->kind == JSON_ARRAY ? read_array(node, zone, at) : UNREADABLE;
}
