/*
 * A pattern is compiled into a list of tokens, which are matched in order.
 *
 * to_timestamp itself can't serve: it runs only on the main thread, and fills in whatever a text
 * lacks. Here the whole text must match the whole pattern.
 */
#include "postgres.h"

#include "common/decode/member.h"
#include "common/decode/time_parts.h"
#include "common/decode/time_pattern.h"

#define MAX_PATTERN_BYTES 200
#define PATTERN_HINT                                                                               \
	"Use local_epoch, or YYYY, YY, MM, Mon, Month, DD, Dy, Day, HH24, HH12, AM, MI, SS, MS, US, FF1 to FF6, OF, TZH:TZM and TZ. Put other letters in double quotes."

/* Each of those before PART_TEXT may be in a pattern once. */
typedef enum Part
{
	PART_YEAR,
	PART_MONTH,
	PART_DAY,
	PART_HOUR,
	PART_MINUTE,
	PART_SECOND,
	PART_FRACTION,
	PART_HALF_DAY,
	PART_WEEKDAY,
	PART_ZONE,
	PART_TEXT,
	PART_SEPARATOR
} Part;

typedef struct Token
{
	Text text;
	Part part;
	int digits;      /* 0 unless it is a number */
	bool is_12_hour; /* an hour from 1 to 12 */
} Token;

struct TimePattern
{
	int count;
	Token tokens[MAX_PATTERN_BYTES];
};

/* A word comes before any that it begins with. */
static const struct
{
	const char *word;
	Part part;
	int digits;
	bool is_12_hour;
} keywords[] = {
	{"yyyy", PART_YEAR, 4},       {"yy", PART_YEAR, 2},       {"mm", PART_MONTH, 2},
	{"month", PART_MONTH},        {"mon", PART_MONTH},        {"dd", PART_DAY, 2},
	{"day", PART_WEEKDAY},        {"dy", PART_WEEKDAY},       {"hh24", PART_HOUR, 2},
	{"hh12", PART_HOUR, 2, true}, {"hh", PART_HOUR, 2, true}, {"mi", PART_MINUTE, 2},
	{"ss", PART_SECOND, 2},       {"ms", PART_FRACTION, 3},   {"us", PART_FRACTION, 6},
	{"ff1", PART_FRACTION, 1},    {"ff2", PART_FRACTION, 2},  {"ff3", PART_FRACTION, 3},
	{"ff4", PART_FRACTION, 4},    {"ff5", PART_FRACTION, 5},  {"ff6", PART_FRACTION, 6},
	{"am", PART_HALF_DAY},        {"pm", PART_HALF_DAY},      {"a.m.", PART_HALF_DAY},
	{"p.m.", PART_HALF_DAY},      {"tzh:tzm", PART_ZONE},     {"tzhtzm", PART_ZONE},
	{"tzh", PART_ZONE},           {"tz", PART_ZONE},          {"of", PART_ZONE},
	{"\"z\"", PART_ZONE},
};

static bool
is_separator(char c)
{
	return !IS_HIGHBIT_SET(c) && !is_letter(c) && !is_digit(c);
}

static Token
next_token(Cursor *cursor)
{
	const char *start;

	/* These only change how much padding to_timestamp allows. */
	if (!take_word(cursor, "fm"))
		take_word(cursor, "fx");
	for (Size i = 0; i < lengthof(keywords); i++)
		if (take_word(cursor, keywords[i].word))
			return (Token){{0}, keywords[i].part, keywords[i].digits, keywords[i].is_12_hour};
	if (take(cursor, '"'))
	{
		for (start = cursor->at; !take(cursor, '"'); cursor->at++)
			if (cursor->at == cursor->end)
				refuse(PATTERN_HINT, "\"at_format\" of a mapping has a quote that is not closed");
		return (Token){{start, (int) (cursor->at - start - 1)}, PART_TEXT};
	}
	if (cursor->at == cursor->end || is_letter(*cursor->at) || is_digit(*cursor->at))
		refuse(PATTERN_HINT, "\"at_format\" of a mapping has an unknown pattern");
	start = cursor->at++;
	return (Token){{start, 1}, is_separator(*start) ? PART_SEPARATOR : PART_TEXT};
}

const TimePattern *
time_pattern_compile(Text text)
{
	TimePattern *pattern = palloc0(sizeof(TimePattern));
	Cursor cursor = cursor_on(text);
	bool has[PART_SEPARATOR + 1] = {0};
	bool has_12_hours = false;

	if (text.length > MAX_PATTERN_BYTES)
		refuse(PATTERN_HINT, "\"at_format\" of a mapping can have at most %d bytes",
		       MAX_PATTERN_BYTES);
	while (cursor.at < cursor.end)
	{
		Token token = next_token(&cursor);

		if (token.part != PART_SEPARATOR || pattern->count == 0 ||
		    pattern->tokens[pattern->count - 1].part != PART_SEPARATOR)
			pattern->tokens[pattern->count++] = token;
		if (token.part < PART_TEXT && has[token.part])
			refuse("MM is the month, and MI the minute.",
			       "\"at_format\" of a mapping gives one part of the time twice");
		has[token.part] = true;
		has_12_hours |= token.is_12_hour;
	}
	if (!has[PART_YEAR] || !has[PART_MONTH] || !has[PART_DAY])
		refuse(PATTERN_HINT, "\"at_format\" of a mapping must have a year, a month and a day");
	if (has_12_hours != has[PART_HALF_DAY])
		refuse("HH24 is the hour of the day. HH and HH12 are from 1 to 12.",
		       "\"at_format\" of a mapping must have both HH12 and AM, or neither");
	return pattern;
}

/* What has been read so far. */
typedef struct Reading
{
	DateTime time;
	const Zone *zone;
	int offset;
	int half_day; /* the hour at which it begins, or -1 */
} Reading;

/* Within the time of day a sign begins an offset, unless the pattern has a hyphen there. */
static bool
sign_begins_offset(const Token *separator, const Token *next)
{
	if (next == NULL)
		return false;
	return next->part == PART_ZONE || (next->part >= PART_MINUTE && next->part <= PART_FRACTION &&
	                                   *separator->text.data != '-');
}

/*
 * Takes any separators, but not the sign of an offset. Two spaces beyond ASCII count too, since
 * locales put them before AM. There need be none, unless the digits of a number would run on.
 */
static bool
take_separators(Cursor *cursor, bool after_number, bool before_zone)
{
	if (after_number && cursor->at < cursor->end && is_digit(*cursor->at))
		return false;
	while (cursor->at < cursor->end && !(before_zone && at_sign(cursor)))
	{
		if (is_separator(*cursor->at))
			cursor->at++;
		else if (!take_word(cursor, "\xc2\xa0") && !take_word(cursor, "\xe2\x80\xaf"))
			break;
	}
	return true;
}

static bool
take_text(Cursor *cursor, Text text)
{
	if (cursor->end - cursor->at < text.length || memcmp(cursor->at, text.data, text.length) != 0)
		return false;
	cursor->at += text.length;
	return true;
}

static bool
take_zone(Cursor *cursor, Reading *reading)
{
	bool is_utc = take_utc(cursor);

	reading->zone = NULL;
	return at_sign(cursor) ? take_offset(cursor, &reading->offset) : is_utc;
}

static bool
take_half_day(Cursor *cursor, Reading *reading)
{
	if (take_word(cursor, "am") || take_word(cursor, "a.m."))
		reading->half_day = 0;
	else if (take_word(cursor, "pm") || take_word(cursor, "p.m."))
		reading->half_day = HOURS_PER_DAY / 2;
	return reading->half_day >= 0;
}

static bool
take_year(Cursor *cursor, int digits, int *year)
{
	if (!take_digits(cursor, digits, digits, year))
		return false;
	if (digits == 2)
		*year += *year < 70 ? 2000 : 1900;
	return true;
}

/* A number may lack its leading zero only if no other number touches it. */
static bool
take_token(Cursor *cursor, const TimePattern *pattern, int index, Reading *reading)
{
	const Token *token = &pattern->tokens[index];
	const Token *next = index + 1 < pattern->count ? token + 1 : NULL;
	bool touches = (index > 0 && token[-1].digits > 0) || (next != NULL && next->digits > 0);
	int least = touches ? token->digits : 1;
	DateTime *time = &reading->time;

	switch (token->part)
	{
		case PART_YEAR:
			return take_year(cursor, token->digits, &time->year);
		case PART_MONTH:
			return token->digits > 0 ? take_digits(cursor, least, 2, &time->month)
			                         : take_month_name(cursor, &time->month);
		case PART_DAY:
			return take_digits(cursor, least, 2, &time->day);
		case PART_HOUR:
			return take_digits(cursor, least, 2, &time->hour) &&
			       (!token->is_12_hour || (time->hour >= 1 && time->hour <= HOURS_PER_DAY / 2));
		case PART_MINUTE:
			return take_digits(cursor, least, 2, &time->minute);
		case PART_SECOND:
			return take_digits(cursor, least, 2, &time->second);
		case PART_FRACTION:
			/* Many producers leave out a fraction that is zero. */
			take_fraction(cursor, &time->microsecond);
			return true;
		case PART_HALF_DAY:
			return take_half_day(cursor, reading);
		case PART_WEEKDAY:
			return take_day_name(cursor);
		case PART_ZONE:
			return take_zone(cursor, reading);
		case PART_TEXT:
			return take_text(cursor, token->text);
		case PART_SEPARATOR:
			break;
	}
	return take_separators(cursor, index > 0 && token[-1].digits > 0,
	                       sign_begins_offset(token, next));
}

const char *
time_pattern_read(const TimePattern *pattern, Text text, const Zone *zone, TimestampTz *at)
{
	Cursor cursor = cursor_on(text);
	Reading reading = {.zone = zone, .half_day = -1};
	int matched = 0;

	while (matched < pattern->count && take_token(&cursor, pattern, matched, &reading))
		matched++;
	if (matched < pattern->count || cursor.at != cursor.end)
		return "does not match at_format";
	if (reading.half_day >= 0)
		reading.time.hour = reading.time.hour % (HOURS_PER_DAY / 2) + reading.half_day;
	return instant_of(&reading.time, reading.zone, reading.offset, at);
}
