/*
 * Values a line, rounding once to six decimals.
 *
 * Numbers of up to 19 digits are multiplied in 128 bits. Longer ones, and logarithms too near a
 * half for a double to decide, are left to long_decimal.c.
 */
#include "postgres.h"

#include <math.h>

#include "common/decode/line_value.h"
#include "common/decode/long_decimal.h"

#define LIMIT_POWER 12
#define LIMIT INT64CONST(1000000000000)
#define MAX_POWER 38
#define DECIMALS 6

/* In millionths, a double's logarithm is off by some 1e-8 at most. */
#define LOG_DOUBT 1e-6

static const Decimal one = DECIMAL_ONE;

/* The absolute value of a * b in millionths, or -1 if it is past the limit. */
static pg_noinline int64
any_product(const Decimal *a, const Decimal *b)
{
	uint128 digits = (uint128) a->coefficient * b->coefficient;
	int exponent = a->exponent + b->exponent;
	int room = LIMIT_POWER - exponent;

	if (a->truncated || b->truncated)
		return long_product(a, b, LIMIT);
	if (digits == 0 || exponent + DECIMALS < -MAX_POWER)
		return 0;
	if (room < 0 || (room <= MAX_POWER && digits > power_of_ten(room)))
		return -1;
	if (exponent + DECIMALS >= 0)
		return (int64) (digits * power_of_ten(exponent + DECIMALS));

	uint128 divisor = power_of_ten(-exponent - DECIMALS);

	return (int64) ((digits + divisor / 2) / divisor);
}

/* The usual factors are small whole numbers, or prices with a few decimals. */
static inline int64
product(const Decimal *a, const Decimal *b)
{
	static const int32 scales[DECIMALS + 1] = {1000000, 100000, 10000, 1000, 100, 10, 1};
	unsigned decimals = -(a->exponent + b->exponent);

	if (a->digits + b->digits > LIMIT_POWER || decimals > DECIMALS)
		return any_product(a, b);
	return (int64) (a->coefficient * b->coefficient) * scales[decimals];
}

/* log10(max(1, scale * abs(a * b))) in millionths. */
static int64
logarithm(const Decimal *a, const Decimal *b, int64 scale)
{
	double digits = (double) a->coefficient * (double) b->coefficient * (double) scale;

	if (digits <= 0)
		return 0;

	double result = (log10(digits) + (a->exponent + b->exponent - DECIMALS)) * MILLION;

	if (result <= 0)
		return 0;
	if (fabs(result - floor(result) - 0.5) < LOG_DOUBT)
		return long_logarithm(a, b, scale);
	return llround(result);
}

static inline int64
with_sign(const Signal *signal, int64 size, bool negative)
{
	return negative && !signal->reversal ? -size : size;
}

const char *
line_measure(const Signal *signal, const Decimal *quantity, const Decimal *money, bool is_total,
             Line *line)
{
	const Decimal *factor = is_total ? &one : quantity;
	int64 units = product(quantity, &one);
	int64 amount = money != NULL ? product(money, factor) : 0;
	bool negative = money != NULL && money->negative != factor->negative;

	if (units < 0)
		return "quantity is past the limit of 10^12";
	if (amount < 0)
		return is_total ? "amount is past the limit of 10^12"
		                : "price times quantity is past the limit of 10^12";
	line->units = with_sign(signal, units, quantity->negative);
	line->amount = with_sign(signal, amount, negative);
	line->has_amount = money != NULL;
	if (signal->value == VALUE_QUANTITY)
		line->value = line->units;
	else if (!signal_needs_price(signal))
		line->value =
			with_sign(signal, quantity->coefficient != 0 ? MILLION : 0, quantity->negative);
	else if (signal->value == VALUE_AMOUNT || money == NULL)
		line->value = line->amount;
	else
		line->value = with_sign(signal, logarithm(money, factor, signal->scale), negative);
	return NULL;
}

int64
line_value_of(const Signal *signal, int64 units, int64 amount)
{
	char texts[2][MILLIONTHS_SIZE];
	Decimal quantity = decimal_of_millionths(units, texts[0]);
	Decimal total = decimal_of_millionths(amount, texts[1]);
	Line line = {0};

	line_measure(signal, &quantity, &total, true, &line);
	return (int64) line.value;
}
