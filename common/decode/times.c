/*
 * Reads ISO 8601, epoch numbers and Jackson's arrays. PostgreSQL's own parser would guess at
 * 03/04/2026 and take "now". Fractions are cut to microseconds, never rounded into the next window.
 */
#include "postgres.h"

#include "common/decode/number.h"
#include "common/decode/times.h"
#include "common/scoring/dates.h"
#include "common/scoring/zone_data.h"

#define UNIX_YEAR_10000 INT64CONST(253402300800)
#define MAX_OFFSET_HOURS 18

#define UNREADABLE "is not an ISO 8601 date and time, or an epoch number"
#define OUT_OF_RANGE "is out of range"

typedef struct DateTime
{
	int year, month, day, hour, minute, second, microsecond;
} DateTime;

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
take_date(Cursor *cursor, DateTime *time)
{
	int century;

	if (!take_two_digits(cursor, &century) || !take_two_digits(cursor, &time->year))
		return false;
	time->year += century * 100;

	bool dashes = take(cursor, '-');

	return take_two_digits(cursor, &time->month) && take(cursor, '-') == dashes &&
	       take_two_digits(cursor, &time->day);
}

static inline bool
take_time_of_day(Cursor *cursor, DateTime *time)
{
	static const int weights[] = {100000, 10000, 1000, 100, 10, 1};
	size_t digits = 0;

	if (!take_two_digits(cursor, &time->hour))
		return false;
	take(cursor, ':');
	if (!take_two_digits(cursor, &time->minute))
		return false;

	const char *after_minute = cursor->at;

	if (!take_optional_part(cursor, &time->second))
		return false;
	if (cursor->at == after_minute || !(take(cursor, '.') || take(cursor, ',')))
		return true;
	for (; cursor->at < cursor->end && is_digit(*cursor->at); cursor->at++, digits++)
		if (digits < lengthof(weights))
			time->microsecond += (*cursor->at - '0') * weights[digits];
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
date_time_is_valid(const DateTime *time)
{
	bool end_of_day = time->hour == 24 && time->minute + time->second + time->microsecond == 0;

	return time->year >= 1 && time->year <= 9999 && time->month >= 1 && time->month <= 12 &&
	       time->day >= 1 &&
	       (time->day <= 28 || time->day <= days_in_month(time->year, time->month)) &&
	       (time->hour < 24 || end_of_day) && time->minute < 60 && time->second <= 60;
}

/* Converts a local time by its zone if it has one, or else by its offset. */
static inline const char *
instant_of(const DateTime *time, const Zone *zone, int offset, TimestampTz *at)
{
	if (!date_time_is_valid(time))
		return "is not a real date and time";

	int64 day = day_number((Date){time->year, time->month, time->day});
	int seconds = time->hour * SECS_PER_HOUR + time->minute * SECS_PER_MINUTE + time->second;
	int64 wall_time = day * SECS_PER_DAY + seconds;
	WallTime kind =
		zone != NULL ? zone_offset_of_wall_time(zone, wall_time, &offset) : WALL_TIME_UNIQUE;

	if (kind == WALL_TIME_REPEATED)
		return "has no offset, and is ambiguous because the clocks went back over it";
	if (kind == WALL_TIME_SKIPPED)
		return "has no offset, and does not exist because the clocks went forward over it";
	*at = (wall_time - offset) * USECS_PER_SEC + time->microsecond;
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
read_epoch(const Value *value, TimestampTz *at)
{
	Decimal number;

	if (!value_as_decimal(value, &number))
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

static pg_noinline const char *
read_string(const Value *value, const Zone *zone, TimestampTz *at)
{
	Text text = text_trim(value_text(value));
	Cursor cursor = {text.data, text.data + text.length};
	DateTime time = {0};
	int offset = 0;

	if (!take_date(&cursor, &time) ||
	    !(take(&cursor, 'T') || take(&cursor, ' ') || take(&cursor, 't')))
		return read_epoch(value, at);
	if (!take_time_of_day(&cursor, &time))
		return UNREADABLE;

	const char *fault = read_zone(&cursor, &zone, &offset);

	return fault != NULL ? fault : instant_of(&time, zone, offset, at);
}

static pg_noinline const char *
read_array(const Value *array, const Zone *zone, TimestampTz *at)
{
	const char *fault = "is not an array of year, month, day, hour, minute, second and nanosecond";
	const Value *row = array->row;
	int parts[7] = {0};

	if (array->length < 5 || array->length > lengthof(parts))
		return fault;
	for (uint32 i = 0; i < array->length; i++, row = row[NEXT_ROW_SLOT].row)
	{
		const Value *part = &row[ROOT_SLOT];
		Decimal number;

		if ((part->kind != KIND_INTEGER && part->kind != KIND_STRING) ||
		    !decimal_read(value_text(part), &number) || number.negative || number.exponent != 0 ||
		    number.digits > (i == 6 ? 9 : 4))
			return fault;
		parts[i] = (int) number.coefficient;
	}

	DateTime time = {parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6] / 1000};

	return instant_of(&time, zone, 0, at);
}

const char *
time_read(const Value *value, const Value *elements, const Zone *zone, TimestampTz *at)
{
	if (value->kind == KIND_INTEGER || value->kind == KIND_NUMBER)
		return read_epoch(value, at);
	if (elements->kind == KIND_ARRAY)
		return read_array(elements, zone, at);
	return value->kind == KIND_STRING ? read_string(value, zone, at) : UNREADABLE;
}

void
time_write(char *string, TimestampTz at)
{
	const Zone utc = {1, &(Transition){0}};
	int microseconds = (int) (at - floor_divide(at, USECS_PER_SEC) * USECS_PER_SEC);
	struct pg_tm tm;

	local_time(&utc, at, &tm);
	string += sprintf(string, "%04d-%02d-%02d %02d:%02d:%02d.%06d", tm.tm_year, tm.tm_mon,
	                  tm.tm_mday, tm.tm_hour, tm.tm_min, tm.tm_sec, microseconds);
	while (string[-1] == '0')
		string--;
	stpcpy(string - (microseconds == 0), "+00");
}
