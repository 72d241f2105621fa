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
	"is not ISO 8601, an epoch number or another known form of time; give its at_format"
#define OUT_OF_RANGE "is out of range"

static bool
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

static pg_attribute_always_inline bool
take_optional_fraction(Cursor *cursor, DateTime *time)
{
	return !(take(cursor, '.') || take(cursor, ',')) || take_fraction(cursor, &time->microsecond);
}

static bool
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
	return cursor->at == after_minute || take_optional_fraction(cursor, time);
}

/*
 * After an offset, Go writes the zone's abbreviation, which may be a number, and its monotonic
 * clock. Mail has a comment in parentheses. The offset alone says what the time is.
 */
static inline bool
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
static pg_attribute_always_inline const char *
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

static pg_attribute_always_inline const char *
finish(Cursor *cursor, const DateTime *time, const Zone *zone, TimestampTz *at)
{
	int offset = 0;
	const char *fault = read_zone(cursor, &zone, &offset);

	return fault != NULL ? fault : instant_of(time, zone, offset, at);
}

static bool
take_iso_time(Cursor *cursor, DateTime *time)
{
	return take_date(cursor, time) &&
	       (take(cursor, 'T') || take(cursor, ' ') || take(cursor, 't')) &&
	       take_time_of_day(cursor, time);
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
	static bool (*const forms[])(Cursor *, DateTime *) = {take_iso_time, take_compact,
	                                                      take_mail_time};
	const Cursor start = cursor_on(value_text(value));
	Cursor cursor = start;

	for (Size i = 0; i < lengthof(forms); i++, cursor = start)
	{
		DateTime time = {0};

		if (forms[i](&cursor, &time))
			return finish(&cursor, &time, format->zone, at);
	}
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

/*
 * Compares eight bytes with a model in which 0 stands for any digit. If they match, each byte of
 * the result is the number that begins with two digits there.
 */
static inline bool
match_digits(const char *text, const char *model, uint64 *pairs)
{
	uint64 word = word_at(text) ^ word_at(model);

	/* Of a model's characters only 0 lacks both of the bits 4 and 8. */
	uint64 marks = (word_at(model) >> 2 | word_at(model) >> 3) & EACH_BYTE(1);

	*pairs = word * 10 + (word >> 8);
	return ((word | (word + EACH_BYTE(0x7f - 9) + marks * 9)) & EACH_BYTE(0x80)) == 0;
}

/* Takes 2026-03-14T10:15:30 a word at a time, as most producers write just that. */
static pg_attribute_always_inline bool
take_usual_time(Cursor *cursor, DateTime *time)
{
	const int length = sizeof("0000-00-00T00:00:00") - 1;
	uint64 date, middle, clock;

	if (cursor->end - cursor->at < length || !match_digits(cursor->at, "0000-00-", &date) ||
	    !match_digits(cursor->at + 8, "00T00:00", &middle) ||
	    !match_digits(cursor->at + 11, "00:00:00", &clock))
		return false;
	*time = (DateTime){(uint8) date * 100 + (uint8) (date >> 16),
	                   (uint8) (date >> 40),
	                   (uint8) middle,
	                   (uint8) clock,
	                   (uint8) (clock >> 24),
	                   (uint8) (clock >> 48)};
	cursor->at += length;
	return true;
}

static pg_noinline const char *
read_string(const Value *value, const TimeFormat *format, TimestampTz *at)
{
	Cursor cursor = cursor_on(value_text(value));
	DateTime time;

	if (!take_usual_time(&cursor, &time))
		return read_other(value, format, at);
	return take_optional_fraction(&cursor, &time) ? finish(&cursor, &time, format->zone, at)
	                                              : UNREADABLE;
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
		if (row == NULL)
			return fault; /* the message has passed a limit */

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

static pg_noinline const char *
read_any(const Value *value, const Value *elements, const TimeFormat *format, TimestampTz *at)
{
	if (format->pattern != NULL)
		return time_pattern_read(format->pattern,
		                         value->kind <= KIND_NUMBER ? value_text(value) : text_of(""),
		                         format->zone, at);
	if (value->kind == KIND_INTEGER || value->kind == KIND_NUMBER)
		return read_number(value, format, at);
	if (elements->kind == KIND_ARRAY)
		return read_array(elements, format->zone, at);
	return UNREADABLE;
}

/* The usual epochs have 10, 13 or 16 digits, and need none of read_epoch's care. */
const char *
time_read(const Value *value, const Value *elements, const TimeFormat *format, TimestampTz *at)
{
	static const int32 microseconds_by_length[] = {[10] = USECS_PER_SEC, [13] = 1000, [16] = 1};
	int unit = value->length < lengthof(microseconds_by_length)
	               ? microseconds_by_length[value->length]
	               : 0;

	if (value->kind == KIND_STRING && elements->kind != KIND_ARRAY && format->pattern == NULL)
		return read_string(value, format, at);
	if (value->kind != KIND_INTEGER || unit == 0 || value->text[0] == '-' ||
	    format->pattern != NULL || format->local_epoch)
		return read_any(value, elements, format, at);
	*at = (int64) value_of_long_digits(value->text, (int) value->length) * unit +
	      UNIX_EPOCH * USECS_PER_SEC;
	return NULL;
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
