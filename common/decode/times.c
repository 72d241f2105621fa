/*
 * Reads the forms of a time that can mean only one thing. PostgreSQL's own parser would guess at
 * 03/04/2026 and take "now". Fractions are cut to microseconds, never rounded into the next window.
 */
#include "postgres.h"

#include "common/decode/number.h"
#include "common/decode/time_parts.h"
#include "common/decode/times.h"
#include "common/scoring/zone_data.h"

#define UNIX_YEAR_10000 INT64CONST(253402300800)
#define COMPACT_DIGITS 14

#define UNREADABLE                                                                                 \
	"is not an ISO 8601 date and time, an epoch number or another known form; fanother form, give at_format"
#define OUT_OF_RANGE "is out of range"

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
	return take_fraction(cursor, &time->microsecond);
}

/*
 * After an offset, Go writes the zone's abbreviation, which may be a number, and its monotonic
 * clock. Mail has a comment in parentheses. The offset alone says what the time is.
 */
static pg_noinline bool
take_remarks(Cursor *cursor)
{
	const char *start = cursor->at;
	int unused;

	if (at_sign(cursor) && !take_offset(cursor, &unused))
		return false;
	while (cursor->at < cursor->end && is_letter(*cursor->at))
		cursor->at++;
	if (cursor->at - start == 2)
		return false; /* AM or PM */
	if (take_word(cursor, " m=") || (cursor->end[-1] == ')' && take(cursor, '(')))
		cursor->at = cursor->end;
	return true;
}

/* What follows the time of day: an offset, a zone in brackets, both or neither. */
static inline const char *
read_zone(Cursor *cursor, const Zone **zone, int *offset)
{
	take(cursor, ' ');
	if (take_utc(cursor))
		*zone = NULL;
	if (at_sign(cursor))
	{
		if (!take_offset(cursor, offset) || (take(cursor, ' ') && !take_remarks(cursor)))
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
read_epoch(const Value *value, const TimeFormat *format, TimestampTz *at)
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
	return unlikely(format->local_epoch) ? instant_in_zone(*at, format->zone, at) : NULL;
}

static inline const char *
finish(Cursor *cursor, const DateTime *time, const Zone *zone, TimestampTz *at)
{
	int offset = 0;
	const char *fault = read_zone(cursor, &zone, &offset);

	return fault != NULL ? fault : instant_of(time, zone, offset, at);
}

/*
 * Takes 20270103100000, and perhaps its milliseconds. As epoch numbers these would lie after the
 * year 2500, so nothing is guessed.
 */
static bool
take_compact(Cursor *cursor, DateTime *time)
{
	int digits = 0;

	while (cursor->at + digits < cursor->end && digits <= COMPACT_DIGITS + 3 &&
	       is_digit(cursor->at[digits]))
		digits++;
	if ((digits != COMPACT_DIGITS && digits != COMPACT_DIGITS + 3) || !take_date(cursor, time) ||
	    !take_time_of_day(cursor, time) || time->year < 1900 || time->year > 2099)
		return false;
	take_fraction(cursor, &time->microsecond);
	return date_time_is_valid(time);
}

/* Takes the date and time of "Sun, 03 Jan 2027 10:00:00 GMT". Mail may leave out the weekday. */
static bool
take_mail_time(Cursor *cursor, DateTime *time)
{
	if (take_day_name(cursor))
		take(cursor, ',');
	while (take(cursor, ' '))
		;
	return take_digits(cursor, 1, 2, &time->day) && take(cursor, ' ') &&
	       take_month_name(cursor, &time->month) && take(cursor, ' ') &&
	       take_digits(cursor, 4, 4, &time->year) && take(cursor, ' ') &&
	       take_time_of_day(cursor, time);
}

/* What follows "/Date(" in .NET's form. The milliseconds are UTC, even if an offset follows. */
static const char *
read_dotnet(Cursor *cursor, TimestampTz *at)
{
	const char *start = cursor->at;
	int64 milliseconds = 0;
	int unused;

	for (; cursor->at < cursor->end && is_digit(*cursor->at); cursor->at++)
		if ((milliseconds = milliseconds * 10 + (*cursor->at - '0')) >= UNIX_YEAR_10000 * 1000)
			return OUT_OF_RANGE;
	if (cursor->at == start || (at_sign(cursor) && !take_offset(cursor, &unused)) ||
	    !(take_word(cursor, ")/") || take_word(cursor, ")\\/")) || cursor->at != cursor->end)
		return UNREADABLE;
	*at = milliseconds * 1000 + UNIX_EPOCH * USECS_PER_SEC;
	return NULL;
}

static pg_noinline const char *
read_other(const Value *value, const TimeFormat *format, TimestampTz *at)
{
	const Cursor start = cursor_on(value_text(value));
	Cursor cursor = start;
	DateTime time = {0};

	if (take_compact(&cursor, &time))
		return finish(&cursor, &time, format->zone, at);
	cursor = start;
	time = (DateTime){0};
	if (take_mail_time(&cursor, &time))
		return finish(&cursor, &time, format->zone, at);
	cursor = start;
	if (take_word(&cursor, "/date(") || take_word(&cursor, "\\/date("))
		return read_dotnet(&cursor, at);
	return read_epoch(value, format, at);
}

/* Only a long number that may begin with a year can be anything but an epoch. */
static inline const char *
read_number(const Value *value, const TimeFormat *format, TimestampTz *at)
{
	if (value->length >= COMPACT_DIGITS && (value->text[0] == '2' || value->text[1] == '9'))
		return read_other(value, format, at);
	return read_epoch(value, format, at);
}

static inline bool
take_iso_time(Cursor *cursor, DateTime *time)
{
	return take_date(cursor, time) &&
	       (take(cursor, 'T') || take(cursor, ' ') || take(cursor, 't')) &&
	       take_time_of_day(cursor, time);
}

static pg_noinline const char *
read_string(const Value *value, const TimeFormat *format, TimestampTz *at)
{
	Cursor cursor = cursor_on(value_text(value));
	DateTime time = {0};

	if (take_iso_time(&cursor, &time))
		return finish(&cursor, &time, format->zone, at);
	return read_other(value, format, at);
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
time_read(const Value *value, const Value *elements, const TimeFormat *format, TimestampTz *at)
{
	if (unlikely(format->pattern != NULL))
		return time_pattern_read(format->pattern,
		                         value->kind <= KIND_NUMBER ? value_text(value) : text_of(""),
		                         format->zone, at);
	if (value->kind == KIND_INTEGER || value->kind == KIND_NUMBER)
		return read_number(value, format, at);
	if (elements->kind == KIND_ARRAY)
		return read_array(elements, format->zone, at);
	return value->kind == KIND_STRING ? read_string(value, format, at) : UNREADABLE;
}

const char *
time_read_in_zone(Text local_time, Text zone_name, bool is_abbreviation, TimestampTz *at)
{
	Cursor cursor = cursor_on(local_time), name = cursor_on(zone_name);
	DateTime time = {0};
	const Zone *zone = NULL;
	int offset = 0;

	if (!take_iso_time(&cursor, &time) || cursor.at != cursor.end)
		return UNREADABLE;
	if ((at_sign(&name) ? take_offset(&name, &offset) : take_utc(&name)) && name.at == name.end)
		return instant_of(&time, NULL, offset, at);
	if (is_abbreviation)
		return "names its zone by an abbreviation, which is ambiguous";
	if ((zone = iana_zone(zone_name)) == NULL)
		return "names an unknown time zone";
	return instant_of(&time, zone, 0, at);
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
