/* The terms of a score, against GMP's integers and the C library's calendar. */
#include "postgres.h"

#include <gmp.h>
#include <time.h>

#include "common/scoring/formula.h"
#include "test/unit/unit.h"
#include "test/unit/zones.h"

static const Zone utc = {1, &(const Transition){0, 0}};

static TimestampTz
random_time(void)
{
	return random_between(0, 100 * 365 * USECS_PER_DAY);
}

static Formula
formula_in(const Zone *zone, RankingList list, Period period, TimestampTz at)
{
	list.board = &(Board){.zone = zone};
	return formula_for((RankingId){&list, window_at(zone, period, at)});
}

/* carry^power in millionths, with halves rounded up. */
static int64
expected_factor(int64 carry, int power)
{
	mpz_t twice, divisor;

	mpz_inits(twice, divisor, NULL);
	mpz_ui_pow_ui(twice, carry, power);
	mpz_mul_ui(twice, twice, 2 * MILLION);
	mpz_ui_pow_ui(divisor, MILLION, power);
	mpz_fdiv_q(twice, twice, divisor);

	int64 factor = (mpz_get_si(twice) + 1) / 2;

	mpz_clears(twice, divisor, NULL);
	return factor;
}

static void
check_carry(int64 carry)
{
	bool hourly = random_bits(1);
	int64 length = hourly ? USECS_PER_HOUR : USECS_PER_DAY;
	TimestampTz at = random_time();
	RankingList list = {.carry = carry, .carry_top = (int) random_bits(1)};
	Formula formula = formula_in(&utc, list, hourly ? PERIOD_HOUR : PERIOD_DAY, at);
	int power = 0;

	for (; power <= 6 && expected_factor(carry, power) > 0; power++)
	{
		const Term *term = &formula.terms[power];

		assert_true(power < (int) formula.count);
		assert_int_equal(term->factor, expected_factor(carry, power));
		assert_int_equal(term->stored.start, (at / length - power) * length);
		assert_int_equal(term->kind, power > 0 ? TERM_CARRIED : TERM_OWN);
		assert_int_equal(term->leaders_only, power > 0 && list.carry_top > 0);
	}
	assert_int_equal(formula.count, power);
}

static void
each_power_of_carry_is_rounded_from_its_exact_value(void **state)
{
	const int64 edges[] = {0, 1, 707, 708, 1500, 50000, 100000, 500000, MILLION - 1, MILLION};

	for (size_t i = 0; i < lengthof(edges); i++)
		check_carry(edges[i]);
	for (int i = 0; i < 5000; i++)
		check_carry(random_between(0, MILLION));
}

static void
assert_plain_sum(Period period, TimestampTz at, TimestampTz end, int count, int64 length)
{
	Formula formula = formula_in(&utc, (RankingList){.carry = MILLION / 2}, period, at);

	assert_int_equal(formula.count, count);
	for (int i = 0; i < count; i++)
	{
		assert_int_equal(formula.terms[i].stored.end, end - i * length);
		assert_int_equal(formula.terms[i].stored.start, end - (i + 1) * length);
		assert_int_equal(formula.terms[i].factor, MILLION);
		assert_int_equal(formula.terms[i].kind, TERM_OWN);
	}
}

static void
longer_periods_are_plain_sums_of_their_hours_or_days(void **state)
{
	for (int i = 0; i < 500; i++)
	{
		TimestampTz at = random_time();
		TimestampTz midnight = (at / USECS_PER_DAY + 1) * USECS_PER_DAY;
		time_t seconds = at / USECS_PER_SEC + UNIX_TIME_OF_2000;
		struct tm date;

		gmtime_r(&seconds, &date);

		struct tm last = {.tm_year = date.tm_year, .tm_mon = date.tm_mon + 1, .tm_mday = 0};

		(void) timegm(&last);
		assert_plain_sum(PERIOD_ROLLING(PERIOD_HOUR, 24), at,
		                 (at / USECS_PER_HOUR + 1) * USECS_PER_HOUR, 24, USECS_PER_HOUR);
		assert_plain_sum(PERIOD_ROLLING(PERIOD_DAY, 7), at, midnight, 7, USECS_PER_DAY);
		assert_plain_sum(PERIOD_ROLLING(PERIOD_DAY, 30), at, midnight, 30, USECS_PER_DAY);
		assert_plain_sum(PERIOD_WEEK, at, midnight + (7 - date.tm_wday) % 7 * USECS_PER_DAY, 7,
		                 USECS_PER_DAY);
		assert_plain_sum(PERIOD_MONTH, at, midnight + (last.tm_mday - date.tm_mday) * USECS_PER_DAY,
		                 last.tm_mday, USECS_PER_DAY);
	}
}

static void
a_half_life_rounds_halves_up_and_ends_at_zero(void **state)
{
	Formula formula = formula_in(&utc, (RankingList){.half_life = USECS_PER_HOUR},
	                             PERIOD_ROLLING(PERIOD_HOUR, 72), random_time());

	assert_int_equal(formula.terms[7].factor, 7813);
	assert_int_equal(formula.count, 21);
	assert_int_equal(formula.terms[20].factor, 1);
}

/* Returns the start of the hour that a rising list of one hour compares with. */
static TimestampTz
hour_compared_with(TimestampTz at)
{
	Formula formula =
		formula_in(CHICAGO_2025, (RankingList){.rising = 1}, PERIOD_ROLLING(PERIOD_HOUR, 1), at);

	assert_int_equal(formula.count, 2);
	assert_int_equal(formula.terms[1].kind, TERM_EXPECTED);
	return formula.terms[1].stored.start;
}

static void
rising_compares_with_the_same_time_on_the_clock(void **state)
{
	assert_int_equal(hour_compared_with(UTC(2025, 3, 9, 17, 30)), UTC(2025, 3, 8, 18, 0));

	/* The clocks skipped 02:00, and showed 01:00 twice. */
	assert_int_equal(hour_compared_with(UTC(2025, 3, 10, 7, 30)), UTC(2025, 3, 9, 8, 0));
	assert_int_equal(hour_compared_with(UTC(2025, 11, 3, 7, 30)), UTC(2025, 11, 2, 7, 0));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_power_of_carry_is_rounded_from_its_exact_value),
		cmocka_unit_test(longer_periods_are_plain_sums_of_their_hours_or_days),
		cmocka_unit_test(a_half_life_rounds_halves_up_and_ends_at_zero),
		cmocka_unit_test(rising_compares_with_the_same_time_on_the_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
