/* Reading and writing the times of events. */
#include "postgres.h"

#include "common/decode/times.h"
#include "common/scoring/zone_data.h"
#include "test/unit/unit.h"
#include "test/unit/zones.h"

static const Zone seoul = {1, &(const Transition){0, HOURS(9)}};

/* This stands in for PostgreSQL's zone data. */
const Zone *
iana_zone(Text name)
{
	return text_equal(name, text_of("Asia/Seoul")) ? &seoul : NULL;
}

static const char *
read_time(const Zone *zone, ValueKind kind, const char *text, TimestampTz *at)
{
	uint32 length = strlen(text);
	Value value = {{memcpy(palloc0(length + VALUE_PADDING), text, length)}, length, kind};

	return time_read(&value, &(Value){0}, &(TimeFormat){zone}, at);
}

static void
check_time(const Zone *zone, ValueKind kind, const char *text, TimestampTz expected)
{
	TimestampTz at = 0;
	const char *fault = read_time(zone, kind, text, &at);

	if (fault != NULL || at != expected)
		fail_msg("%s %s", text, fault != NULL ? fault : "is misread");
}

static void
check_fault(const Zone *zone, const char *text, const char *words)
{
	TimestampTz at;
	const char *fault = read_time(zone, KIND_STRING, text, &at);

	if (fault == NULL || strstr(fault, words) == NULL)
		fail_msg("%s %s", text, fault != NULL ? fault : "is accepted");
}

static void
every_spelling_gives_one_instant(void **state)
{
	const char *spellings[] = {"2026-03-14T01:15Z",
	                           "20260314T011500Z",
	                           "2026-03-14 01:15:00.0000009 UTC",
	                           "2026-03-14T10:15+09",
	                           "2026-03-14 10:15:00 +0900 KST",
	                           "2026-03-13T21:45-03:30",
	                           "2026-03-14T10:15[Asia/Seoul]",
	                           "2026-03-14T01:15Z[Mars/Base]",
	                           " 2026-03-14 07:00 ",
	                           "1773450900",
	                           "1773450900000.0",
	                           "1.7734509e18"};

	for (Size i = 0; i < lengthof(spellings); i++)
		check_time(KATHMANDU, KIND_STRING, spellings[i], UTC(2026, 3, 14, 1, 15));
}

/* The usual spelling has a reader of its own, and one with a small t takes the general way. */
static void
the_usual_spelling_reads_as_any_other(void **state)
{
	for (int position = 0; position < 23; position++)
		for (int byte = 1; byte < 256 && position != 10; byte++)
		{
			char usual[] = "2026-03-14T10:15:30.25Z", other[] = "2026-03-14t10:15:30.25Z";
			TimestampTz usual_at = 0, other_at = 0;

			usual[position] = other[position] = (char) byte;
			assert_int_equal(read_time(&seoul, KIND_STRING, usual, &usual_at) == NULL,
			                 read_time(&seoul, KIND_STRING, other, &other_at) == NULL);
			assert_int_equal(usual_at, other_at);
		}
}

static void
the_size_of_an_epoch_gives_its_unit(void **state)
{
	for (int i = 0; i < 10000; i++)
	{
		int64 micros = random_between(INT64CONST(100000000000000), INT64CONST(9000000000000000));
		TimestampTz epoch = UTC(1970, 1, 1, 0, 0);

		for (int64 unit = 1; unit <= USECS_PER_SEC; unit *= 1000)
			check_time(&seoul, KIND_INTEGER, psprintf(INT64_FORMAT, micros / unit),
			           epoch + micros / unit * unit);
		check_time(&seoul, KIND_INTEGER, psprintf(INT64_FORMAT "999", micros), epoch + micros);
	}
}

static void
a_time_that_the_clocks_skip_or_repeat_is_refused(void **state)
{
	check_time(CHICAGO_2025, KIND_STRING, "2025-03-09 01:59", UTC(2025, 3, 9, 7, 59));
	check_fault(CHICAGO_2025, "2025-03-09 02:00", "does not exist");
	check_time(CHICAGO_2025, KIND_STRING, "2025-03-09 03:00", UTC(2025, 3, 9, 8, 0));
	check_fault(CHICAGO_2025, "2025-11-02 01:00", "ambiguous");
	check_time(CHICAGO_2025, KIND_STRING, "2025-11-02 02:00", UTC(2025, 11, 2, 8, 0));
	check_time(LORD_HOWE_2024, KIND_STRING, "2024-04-07 01:29", UTC(2024, 4, 6, 14, 29));
	check_fault(LORD_HOWE_2024, "2024-04-07 01:30", "ambiguous");
	check_fault(APIA_2011, "2011-12-30 00:00", "does not exist");
	check_fault(APIA_2011, "2011-12-30 23:59", "does not exist");
	check_time(APIA_2011, KIND_STRING, "2011-12-31 00:00", UTC(2011, 12, 30, 10, 0));
	check_fault(SAO_PAULO_2017, "2018-02-17 23:30", "ambiguous");
}

static void
nothing_is_guessed(void **state)
{
	check_fault(&seoul, "2100-02-29T10:00Z", "not a real date");
	check_fault(&seoul, "2026-03-14T24:01Z", "not a real date");
	check_fault(&seoul, "2026-03-14", "is not ISO 8601");
	check_fault(&seoul, "2026-03-14 10:00 PM", "is not ISO 8601");
	check_fault(&seoul, "2026-03-14T10:00[Mars/Base]", "unknown time zone");
	check_fault(&seoul, "-5", "out of range");
}

static void
a_written_time_reads_back(void **state)
{
	char text[TIME_STRING_SIZE];

	time_write(text, UTC(1999, 12, 31, 23, 50));
	assert_string_equal(text, "1999-12-31 23:50:00+00");
	for (int i = 0; i < 10000; i++)
	{
		TimestampTz at = random_between(UTC(1, 1, 1, 0, 0), UTC(9999, 12, 31, 0, 0));

		time_write(text, at);
		check_time(&seoul, KIND_STRING, text, at);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_gives_one_instant),
		cmocka_unit_test(the_usual_spelling_reads_as_any_other),
		cmocka_unit_test(the_size_of_an_epoch_gives_its_unit),
		cmocka_unit_test(a_time_that_the_clocks_skip_or_repeat_is_refused),
		cmocka_unit_test(nothing_is_guessed),
		cmocka_unit_test(a_written_time_reads_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
