/* Dates, zones and windows, against the C library's calendar and known changes of the clocks. */
#include "postgres.h"

#include "common/scoring/calendar.h"
#include "common/scoring/dates.h"
#include "test/unit/unit.h"
#include "test/unit/zones.h"

static void
dates_agree_with_the_c_library(void **state)
{
	for (int i = 0; i < 100000; i++)
	{
		int day = (int) (i < 50000 ? i - 10000 : random_between(-2451545, 106000000));
		time_t time = (time_t) day * SECS_PER_DAY + UNIX_TIME_OF_2000;
		Date date = date_of_day(day);
		struct tm tm;

		gmtime_r(&time, &tm);
		assert_int_equal(date.year, tm.tm_year + 1900);
		assert_int_equal(date.month, tm.tm_mon + 1);
		assert_int_equal(date.day, tm.tm_mday);
		assert_int_equal(weekday(day), (tm.tm_wday + 6) % 7);
		assert_int_equal(day_number(date), day);
	}
}

/* The window must be found from its first instant and from its last. */
static void
check_window(const Zone *zone, Period period, TimestampTz start, double hours)
{
	TimestampTz end = start + HOURS(hours) * USECS_PER_SEC;

	assert_int_equal(window_at(zone, period, start).start, start);
	assert_int_equal(window_at(zone, period, start).end, end);
	assert_int_equal(window_at(zone, period, end - 1).start, start);
	assert_int_equal(window_at(zone, period, end - 1).end, end);
}

static void
summer_time_changes_the_length_of_windows(void **state)
{
	check_window(CHICAGO_2025, PERIOD_DAY, UTC(2025, 3, 9, 6, 0), 23);
	check_window(CHICAGO_2025, PERIOD_DAY, UTC(2025, 11, 2, 5, 0), 25);
	check_window(CHICAGO_2025, PERIOD_WEEK, UTC(2025, 3, 3, 6, 0), 7 * 24 - 1);
	check_window(CHICAGO_2025, PERIOD_MONTH, UTC(2025, 11, 1, 5, 0), 30 * 24 + 1);
	check_window(CHICAGO_2025, PERIOD_HOUR, UTC(2025, 11, 2, 6, 0), 1);
	check_window(CHICAGO_2025, PERIOD_HOUR, UTC(2025, 11, 2, 7, 0), 1);
	check_window(SAO_PAULO_2017, PERIOD_DAY, UTC(2017, 10, 15, 3, 0), 23);
	check_window(SAO_PAULO_2017, PERIOD_DAY, UTC(2018, 2, 17, 2, 0), 25);
}

static void
offsets_need_not_be_whole_hours(void **state)
{
	check_window(KATHMANDU, PERIOD_HOUR, UTC(2026, 1, 1, 0, 15), 1);
	check_window(KATHMANDU, PERIOD_MONTH, UTC(2024, 1, 31, 18, 15), 29 * 24);
	check_window(LORD_HOWE_2024, PERIOD_DAY, UTC(2024, 4, 6, 13, 0), 24.5);
	check_window(LORD_HOWE_2024, PERIOD_DAY, UTC(2024, 10, 5, 13, 30), 23.5);
	check_window(LORD_HOWE_2024, PERIOD_HOUR, UTC(2024, 10, 5, 15, 30), 0.5);
}

static void
a_skipped_day_has_no_window(void **state)
{
	const Zone *zone = APIA_2011;
	Window last = window_at(zone, PERIOD_DAY, UTC(2011, 12, 30, 9, 59));

	assert_int_equal(window_date(zone, last), day_number((Date){2011, 12, 29}));
	assert_int_equal(window_date(zone, window_after(zone, last)), day_number((Date){2011, 12, 31}));
	check_window(zone, PERIOD_WEEK, UTC(2011, 12, 26, 10, 0), 6 * 24);
}

static void
windows_leave_no_gaps_around_any_change(void **state)
{
	const Zone *zones[] = {CHICAGO_2025, LORD_HOWE_2024, APIA_2011, SAO_PAULO_2017, KATHMANDU};
	const Period periods[] = {PERIOD_5M, PERIOD_HOUR, PERIOD_DAY, PERIOD_WEEK, PERIOD_MONTH};

	for (int i = 0; i < 20000; i++)
	{
		const Zone *zone = zones[i % lengthof(zones)];
		int64 change = zone->transitions[random_between(1, zone->count - 1)].at;
		TimestampTz at = change * USECS_PER_SEC + random_between(-USECS_PER_DAY, USECS_PER_DAY);
		Window window = window_at(zone, periods[random_between(0, lengthof(periods) - 1)], at);

		assert_true(window.start <= at && at < window.end);
		assert_int_equal(window_before(zone, window).end, window.start);
		assert_int_equal(window_after(zone, window).start, window.end);
	}
}

/* The zone changes on the first Sundays of April and October, in every year of its table. */
static void
years_past_the_table_follow_its_rule(void **state)
{
	Transition transitions[2 * (ZONE_LAST_YEAR - 1999)];
	Zone zone = {lengthof(transitions), transitions};

	for (int i = 0; i < 2 * 8000; i++)
	{
		int first = day_number((Date){2000 + i / 2, i % 2 == 0 ? 4 : 10, 1});
		Transition change = {(int64) (first + 6 - weekday(first)) * SECS_PER_DAY, HOURS(1 - i % 2)};

		if (i < zone.count)
			transitions[i] = change;
		else
		{
			assert_int_equal(zone_offset(&zone, change.at), change.offset);
			assert_int_equal(zone_offset(&zone, change.at - 1), HOURS(1) - change.offset);
		}
	}
}

static void
an_infinite_time_has_no_window(void **state)
{
	assert_raises(window_at(KATHMANDU, PERIOD_DAY, DT_NOEND), "out of range");
	assert_raises(window_at(KATHMANDU, PERIOD_DAY, DT_NOBEGIN), "out of range");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dates_agree_with_the_c_library),
		cmocka_unit_test(summer_time_changes_the_length_of_windows),
		cmocka_unit_test(offsets_need_not_be_whole_hours),
		cmocka_unit_test(a_skipped_day_has_no_window),
		cmocka_unit_test(windows_leave_no_gaps_around_any_change),
		cmocka_unit_test(years_past_the_table_follow_its_rule),
		cmocka_unit_test(an_infinite_time_has_no_window),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
