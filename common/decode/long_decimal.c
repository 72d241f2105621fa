/* Long multiplication in base 10^9. PostgreSQL's numeric is not safe on other threads. */
#include "postgres.h"

#include "common/decode/long_decimal.h"

#define BASE 1000000000
#define BASE_DIGITS 9

/* This holds the product of two numbers and a scale. */
#define MAX_LIMBS (2 * (MAX_NUMBER_SIZE / BASE_DIGITS + 2) + 4)

/* A logarithm is worked out from this many limbs, which keeps over 60 digits of it right. */
#define LOGARITHM_LIMBS 9

/* The sum of limbs[i] * BASE^(i + exponent). The last limb is not zero. */
typedef struct LongDecimal
{
	int count;
	int exponent;
	uint32 limbs[MAX_LIMBS];
} LongDecimal;

static void
convert(const Decimal *decimal, LongDecimal *number)
{
	char digits[MAX_NUMBER_SIZE];
	int count = decimal_significant_digits(decimal, digits);
	int last_power = decimal->digits + decimal->exponent - count;
	int shift = (last_power % BASE_DIGITS + BASE_DIGITS) % BASE_DIGITS;

	*number = (LongDecimal){.exponent = (last_power - shift) / BASE_DIGITS};
	for (int place = shift; count > 0; place++)
	{
		number->limbs[place / BASE_DIGITS] +=
			(digits[--count] - '0') * (uint32) power_of_ten(place % BASE_DIGITS);
		number->count = place / BASE_DIGITS + 1;
	}
}

/* Multiplies a number by a factor, which may be itself, and drops all but the highest limbs. */
static void
multiply(LongDecimal *number, const LongDecimal *factor, int kept)
{
	uint32 limbs[MAX_LIMBS];
	int count = number->count + factor->count;

	Assert(count <= MAX_LIMBS);
	memset(limbs, 0, sizeof(limbs));
	for (int i = 0; i < number->count; i++)
	{
		uint64 carry = 0;

		for (int j = 0; j < factor->count; j++)
		{
			carry += limbs[i + j] + (uint64) number->limbs[i] * factor->limbs[j];
			limbs[i + j] = carry % BASE;
			carry /= BASE;
		}
		limbs[i + factor->count] = carry;
	}
	while (count > 0 && limbs[count - 1] == 0)
		count--;

	int dropped = Max(count - kept, 0);

	number->exponent += factor->exponent + dropped;
	number->count = count - dropped;
	memcpy(number->limbs, limbs + dropped, number->count * sizeof(uint32));
}

static void
exact_product(const Decimal *a, const Decimal *b, LongDecimal *product)
{
	LongDecimal factor;

	convert(a, product);
	convert(b, &factor);
	multiply(product, &factor, MAX_LIMBS);
}

static int64
limb_at(const LongDecimal *number, int power)
{
	int index = power - number->exponent;

	return index >= 0 && index < number->count ? number->limbs[index] : 0;
}

int64
long_product(const Decimal *a, const Decimal *b, int64 limit)
{
	LongDecimal product;
	bool has_fraction = false;

	exact_product(a, b, &product);
	if (product.count > 0 && product.count + product.exponent > 2)
		return -1;
	for (int i = 0; i < Min(product.count, -product.exponent); i++)
		has_fraction |= product.limbs[i] != 0;

	int64 whole = limb_at(&product, 1) * BASE + limb_at(&product, 0);

	if (whole + has_fraction > limit)
		return -1;
	return whole * 1000000 + (limb_at(&product, -1) + 500) / 1000;
}

/* The number of digits in x^2000000 gives log10(x) in whole halves of a millionth. */
int64
long_logarithm(const Decimal *a, const Decimal *b, int64 scale)
{
	char text[MILLIONTHS_SIZE];
	Decimal decimal_scale = decimal_of_millionths(scale, text);
	LongDecimal square, factor;
	LongDecimal power = {.count = 1, .limbs = {1}};

	convert(&decimal_scale, &factor);
	exact_product(a, b, &square);
	multiply(&square, &factor, LOGARITHM_LIMBS);
	for (int bits = 2000000; bits > 0; bits /= 2)
	{
		if (bits % 2 == 1)
			multiply(&power, &square, LOGARITHM_LIMBS);
		multiply(&square, &square, LOGARITHM_LIMBS);
	}
	Assert(power.count > 0);

	int64 halves = (int64) (power.count - 1 + power.exponent) * BASE_DIGITS;

	for (uint32 top = power.limbs[power.count - 1]; top >= 10; top /= 10)
		halves++;
	return (halves + 1) / 2;
}
