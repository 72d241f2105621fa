/* Reads and respells decimal numbers. Any thread may call these functions. */
#include "postgres.h"

#include "common/base/decimal.h"

#define KEPT_DIGITS 19

static const uint64 powers[KEPT_DIGITS + 1] = {
	1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
};

uint128
power_of_ten(int power)
{
	if (power <= KEPT_DIGITS)
		return powers[power];
	return (uint128) powers[KEPT_DIGITS] * powers[power - KEPT_DIGITS];
}

/* Appends a run of digits to a whole number, and returns how many there were. */
static pg_attribute_always_inline int
read_digits(const char *start, const char *end, Decimal *decimal)
{
	const char *at = start;
	uint64 coefficient = decimal->coefficient;

	while (coefficient == 0 && at < end && *at == '0')
		at++;

	const char *first = at;
	const char *last = at + Min(end - at, KEPT_DIGITS - decimal->digits);

	for (; at < last && is_digit(*at); at++)
		coefficient = coefficient * 10 + (*at - '0');
	decimal->coefficient = coefficient;
	decimal->digits += (int) (at - first);
	for (; at < end && is_digit(*at); at++)
	{
		decimal->truncated |= *at != '0';
		decimal->exponent++;
	}
	return (int) (at - start);
}

static bool
read_exponent(const char *at, const char *end, Decimal *decimal)
{
	int exponent = 0;

	if ((*at != 'e' && *at != 'E') || ++at == end)
		return false;

	bool negative = *at == '-';

	if ((*at == '-' || *at == '+') && ++at == end)
		return false;
	for (; at < end && is_digit(*at) && exponent <= MAX_NUMBER_SIZE; at++)
		exponent = exponent * 10 + (*at - '0');
	decimal->exponent += negative ? -exponent : exponent;
	return at == end && exponent <= MAX_NUMBER_SIZE;
}

bool
decimal_read(Text text, Decimal *decimal)
{
	text = text_trim(text);
	if (text.length == 0 || text.length > MAX_NUMBER_SIZE)
		return false;

	const char *at = text.data + (text.data[0] == '-' || text.data[0] == '+');
	const char *end = text.data + text.length;

	*decimal = (Decimal){.negative = text.data[0] == '-', .text = text};

	int whole = read_digits(at, end, decimal);
	int fraction = 0;

	at += whole;
	if (at < end && *at == '.')
	{
		fraction = read_digits(at + 1, end, decimal);
		decimal->exponent -= fraction;
		at += fraction + 1;
	}
	return whole + fraction > 0 && (at == end || read_exponent(at, end, decimal));
}

int
decimal_significant_digits(const Decimal *decimal, char *digits)
{
	const char *end = decimal->text.data + decimal->text.length;
	int count = 0;

	for (const char *at = decimal->text.data; at < end && lower_case(*at) != 'e'; at++)
		if (is_digit(*at) && (count > 0 || *at != '0'))
			digits[count++] = *at;
	while (count > 0 && digits[count - 1] == '0')
		count--;
	return count;
}

Size
decimal_plain_size(const Decimal *decimal)
{
	return strlen("-0.") + decimal->text.length + abs(decimal->digits + decimal->exponent);
}

Text
decimal_plain(const Decimal *decimal, char *buffer)
{
	char digits[MAX_NUMBER_SIZE];
	int count = decimal_significant_digits(decimal, digits);
	int whole = count > 0 ? decimal->digits + decimal->exponent : 0; /* digits before the point */
	char *next = buffer;

	if (decimal->negative && count > 0)
		*next++ = '-';
	if (whole <= 0)
		*next++ = '0';
	for (int i = Min(whole, 0); i < Max(whole, count); i++)
	{
		if (i == whole)
			*next++ = '.';
		*next++ = (char) (i >= 0 && i < count ? digits[i] : '0');
	}
	return (Text){buffer, (int) (next - buffer)};
}

Decimal
decimal_of_millionths(int64 millionths, char *text)
{
	Decimal number;

	decimal_read((Text){text, snprintf(text, MILLIONTHS_SIZE, INT64_FORMAT "e-6", millionths)},
	             &number);
	return number;
}
