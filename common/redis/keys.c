/* Spells the names of Redis keys. */
#include "postgres.h"

#include "catalog/pg_collation_d.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "common/base/clock.h"
#include "common/redis/keys.h"

#define STAND_IN '\x01'

/* Whether the clock was put back, and has shown this time before. */
static bool
time_repeats(const Zone *zone, TimestampTz at, int offset)
{
	struct pg_tm tm;
	int earlier = local_time(zone, at - 3 * USECS_PER_HOUR, &tm);

	return earlier > offset &&
	       local_time(zone, at - (earlier - offset) * USECS_PER_SEC, &tm) == earlier;
}

static bool
needs_stand_in(char c)
{
	return IS_HIGHBIT_SET(c) || c == STAND_IN;
}

/*
 * to_char reads its format in the database's encoding, and nothing can be converted outside a
 * transaction. So it gets a stand-in for each byte of UTF-8, and the bytes are put back afterwards.
 */
static void
append_date(StringInfo key, DateADT date, const char *format)
{
	char *ascii = pstrdup(format);

	for (char *c = ascii; *c != '\0'; c++)
		if (needs_stand_in(*c))
			*c = STAND_IN;

	char *formatted = TextDatumGetCString(DirectFunctionCall2Coll(
		timestamp_to_char, C_COLLATION_OID, TimestampGetDatum(date * USECS_PER_DAY),
		CStringGetTextDatum(ascii)));

	for (char *c = formatted; (c = strchr(c, STAND_IN)) != NULL; c++)
	{
		while (!needs_stand_in(*format))
			format++;
		*c = *format++;
	}
	appendStringInfoString(key, formatted);
}

static void
append_hour(StringInfo key, const Zone *zone, TimestampTz start)
{
	struct pg_tm tm;
	int offset = local_time(zone, start, &tm);
	int minutes = abs(offset) / SECS_PER_MINUTE;

	appendStringInfo(key, "%04d%02d%02d%02d", tm.tm_year, tm.tm_mon, tm.tm_mday, tm.tm_hour);
	if (time_repeats(zone, start, offset))
		appendStringInfo(key, "%c%02d%02d", offset < 0 ? '-' : '+', minutes / MINS_PER_HOUR,
		                 minutes % MINS_PER_HOUR);
}

static void
append_window(StringInfo key, const RankingList *list, Window window)
{
	const Board *board = list->board;

	if (period_rolls(window.period))
		appendStringInfoString(key, period_name(window.period));
	else if (window.period == PERIOD_HOUR)
		append_hour(key, board->zone, window.start);
	else
		append_date(key, window_date(board->zone, window),
		            window.period == PERIOD_DAY    ? list->day_format
		            : window.period == PERIOD_WEEK ? "IYYY\"W\"IW"
		                                           : "YYYYMM");
}

/* Braces would choose the Cluster slot, so they are percent-encoded, as is the percent sign. */
static void
append_segment(StringInfo key, Text segment, bool disguise)
{
	for (int i = 0; i < segment.length; i++)
	{
		char c = segment.data[i];

		if (c == '{' || c == '}' || c == '%' || (disguise && i == 0))
			appendStringInfo(key, "%%%02X", (unsigned char) c);
		else
			appendStringInfoChar(key, c);
	}
}

static void
append_segment_prefix(StringInfo key, const RankingList *list, Text segment)
{
	appendStringInfo(key, "%s:", list->segment_prefix);

	int prefix_length = key->len;

	append_segment(key, segment, false);

	/* Under the prefix "ranking", a segment named "all" would take the key of the board "all". */
	if (strcmp(key->data, list->key_prefix) == 0)
	{
		key->len = prefix_length;
		append_segment(key, segment, true);
	}
}

char *
set_key(RankingId ranking, Text segment, const char *audience)
{
	StringInfoData key;

	initStringInfo(&key);
	if (segment.data == NULL)
		appendStringInfoString(&key, ranking.list->key_prefix);
	else
		append_segment_prefix(&key, ranking.list, segment);
	appendStringInfoChar(&key, ':');
	append_window(&key, ranking.list, ranking.window);
	if (audience[0] != '\0')
		appendStringInfo(&key, ":%s", audience);
	return key.data;
}

char *
stamp_key(const char *set)
{
	/* A staging key has its slot's braces already. */
	return psprintf(set[0] == '{' ? "%s:stamp" : "{%s}:stamp", set);
}

char *
fresh_key(RankingId ranking, const AudienceKind *kind)
{
	return psprintf("{%s}:fresh", set_key(ranking, (Text){0}, kind != NULL ? kind->name : ""));
}

char *
lease_key(const Board *board)
{
	return psprintf("{%s}:lease", board_own_list(board)->key_prefix);
}

char *
staging_key(const char *set, Window window)
{
	return psprintf("{%s}:new:" INT64_FORMAT, set, window_stamp(window));
}

int64
window_stamp(Window window)
{
	return timestamp_to_unix_ms(window.start) / 1000;
}
