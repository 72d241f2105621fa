/* Reading decimal numbers, against a regular expression and GMP's integers. */
#include "postgres.h"

#include <gmp.h>
#include <regex.h>

#include "common/base/decimal.h"
#include "test/unit/unit.h"

/* The text is copied without its terminator, so that AddressSanitizer sees any read past it. */
static bool
read_string(const char *string, Decimal *decimal)
{
	int length = (int) strlen(string);

	return decimal_read((Text){memcpy(palloc(length), string, length), length}, decimal);
}

static char *
random_string(const char *alphabet, int length)
{
	char *string = palloc0(length + 1);

	for (int i = 0; i < length; i++)
		string[i] = alphabet[random_between(0, (int64) strlen(alphabet) - 1)];
	return string;
}

static void
check_value(const char *whole, const char *fraction, int exponent, bool negative)
{
	const char *text = psprintf("%s%s.%se%d", negative ? "-" : "", whole, fraction, exponent);
	Decimal decimal;
	mpz_t all, kept, dropped;

	assert_true(read_string(text, &decimal));
	mpz_inits(all, kept, dropped, NULL);
	assert_int_equal(mpz_set_str(all, psprintf("%s%s", whole, fraction), 10), 0);

	int digits = mpz_sgn(all) == 0 ? 0 : (int) strlen(mpz_get_str(NULL, 10, all));
	int excess = Max(digits - 19, 0);

	mpz_ui_pow_ui(dropped, 10, excess);
	mpz_fdiv_qr(kept, dropped, all, dropped);
	if (decimal.coefficient != mpz_get_ui(kept) || decimal.digits != digits - excess ||
	    decimal.exponent != exponent - (int) strlen(fraction) + excess ||
	    decimal.truncated != (mpz_sgn(dropped) != 0) || decimal.negative != negative)
		fail_msg("%s was read as %llue%d", text, (unsigned long long) decimal.coefficient,
		         decimal.exponent);
	mpz_clears(all, kept, dropped, NULL);
}

static void
the_first_nineteen_digits_are_kept_exactly(void **state)
{
	const char *const alphabets[] = {"0123456789", "0000000001", "9"};

	for (int i = 0; i < 20000; i++)
	{
		const char *whole =
			random_string(alphabets[random_between(0, 2)], (int) random_between(0, 25));
		const char *fraction = random_string(alphabets[random_between(0, 2)],
		                                     (int) random_between(*whole == '\0', 25));

		check_value(whole, fraction, (int) random_between(-MAX_NUMBER_SIZE, MAX_NUMBER_SIZE),
		            random_bits(1));
	}
}

static void
only_numbers_are_accepted(void **state)
{
	const char *pattern = "^[ \t]*[-+]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][-+]?([0-9]+))?[ \t]*$";
	regex_t grammar;
	int accepted = 0;

	assert_int_equal(regcomp(&grammar, pattern, REG_EXTENDED), 0);
	for (int i = 0; i < 50000; i++)
	{
		const char *text = random_string("00119..eE+- \tx", (int) random_between(0, 7));
		regmatch_t parts[4];
		Decimal decimal;
		bool valid =
			regexec(&grammar, text, lengthof(parts), parts, 0) == 0 &&
			(parts[3].rm_so < 0 || strtol(text + parts[3].rm_so, NULL, 10) <= MAX_NUMBER_SIZE);

		if (read_string(text, &decimal) != valid)
			fail_msg("\"%s\" was wrongly %s", text, valid ? "refused" : "accepted");
		accepted += valid;
	}
	assert_in_range(accepted, 5000, 45000);
	regfree(&grammar);
}

static void
sizes_past_the_limit_are_refused(void **state)
{
	Decimal decimal;

	assert_true(read_string(random_string("7", MAX_NUMBER_SIZE), &decimal));
	assert_false(read_string(random_string("7", MAX_NUMBER_SIZE + 1), &decimal));
	assert_true(read_string(psprintf("1e-%d", MAX_NUMBER_SIZE), &decimal));
	assert_false(read_string(psprintf("1e-%d", MAX_NUMBER_SIZE + 1), &decimal));
	assert_false(read_string("1e4294967297", &decimal));
}

static void
powers_of_ten_are_exact(void **state)
{
	uint128 expected = 1;

	for (int power = 0; power <= 38; power++, expected *= 10)
		assert_true(power_of_ten(power) == expected);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_nineteen_digits_are_kept_exactly),
		cmocka_unit_test(only_numbers_are_accepted),
		cmocka_unit_test(sizes_past_the_limit_are_refused),
		cmocka_unit_test(powers_of_ten_are_exact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
