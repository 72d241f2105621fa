/*
 * Values a line, rounding once to six decimals.
 *
 * Numbers of up to 19 digits are multiplied in 128 bits. Longer ones, and logarithms too near a
 * half for a double to decide, are left to PostgreSQL's numeric.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "common/decode/scratch.h"
#include "common/decode/worth.h"

#define LIMIT_POWER 12
#define LIMIT INT64CONST(1000000000000)
#define MAX_POWER 38
#define DECIMALS 6

/* In millionths, a double's logarithm is off by some 1e-8 at most. */
#define LOG_DOUBT 1e-6
#define LOG_DECIMALS 60

static const Decimal one = DECIMAL_ONE;

/* The absolute value of a * b. */
static Datum
exact_product(const Decimal *a, const Decimal *b)
{
	Datum product = DirectFunctionCall2(numeric_mul, NumericGetDatum(decimal_numeric(a->text)),
	                                    NumericGetDatum(decimal_numeric(b->text)));

	return DirectFunctionCall1(numeric_abs, product);
}

static int64
exact_millionths(Datum value)
{
	Datum scaled =
		DirectFunctionCall2(numeric_mul, value, NumericGetDatum(int64_to_numeric(MILLION)));

	return DatumGetInt64(DirectFunctionCall1(numeric_int8, scaled));
}

static pg_noinline int64
long_product(const Decimal *a, const Decimal *b)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch_context());
	Datum product = exact_product(a, b);
	Datum past = DirectFunctionCall2(numeric_gt, product, NumericGetDatum(int64_to_numeric(LIMIT)));
	int64 result = DatumGetBool(past) ? -1 : exact_millionths(product);

	MemoryContextSwitchTo(caller);
	return result;
}

/* The absolute value of a * b in millionths, or -1 if it is past the limit. */
static inline int64
product(const Decimal *a, const Decimal *b)
{
	uint128 digits = (uint128) a->coefficient * b->coefficient;
	int exponent = a->exponent + b->exponent;
	int room = LIMIT_POWER - exponent;

	if (a->truncated || b->truncated)
		return long_product(a, b);
	if (digits == 0 || exponent + DECIMALS < -MAX_POWER)
		return 0;
	if (room < 0 || (room <= MAX_POWER && digits > power_of_ten(room)))
		return -1;
	if (exponent + DECIMALS >= 0)
		return (int64) (digits * power_of_ten(exponent + DECIMALS));

	uint128 divisor = power_of_ten(-exponent - DECIMALS);

	return (int64) ((digits + divisor / 2) / divisor);
}

static pg_noinline int64
exact_logarithm(const Decimal *a, const Decimal *b, int64 scale)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch_context());
	Datum scaled = DirectFunctionCall2(numeric_mul, exact_product(a, b),
	                                   NumericGetDatum(int64_div_fast_to_numeric(scale, DECIMALS)));

	/* numeric_log works to as many decimals as its argument has. */
	Datum argument = DirectFunctionCall2(numeric_round, scaled, Int32GetDatum(LOG_DECIMALS));
	int64 result = exact_millionths(
		DirectFunctionCall2(numeric_log, NumericGetDatum(int64_to_numeric(10)), argument));

	MemoryContextSwitchTo(caller);
	return result;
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
		return exact_logarithm(a, b, scale);
	return llround(result);
}

const char *
line_worth(const Signal *signal, const Decimal *price, const Decimal *quantity, int64 *worth)
{
	int64 units = product(quantity, &one);
	int64 amount = price != NULL ? product(price, quantity) : 0;
	bool negative = quantity->negative;

	if (units < 0)
		return "quantity is past the limit of 10^12";
	if (amount < 0)
		return "price times quantity is past the limit of 10^12";
	if (signal->value == VALUE_COUNT)
		*worth = quantity->coefficient != 0 ? MILLION : 0;
	else if (signal->value == VALUE_QUANTITY || price == NULL)
		*worth = units;
	else
	{
		*worth = signal->value == VALUE_AMOUNT ? amount : logarithm(price, quantity, signal->scale);
		negative ^= price->negative;
	}
	if (negative && !signal->reversal)
		*worth = -*worth;
	return NULL;
}
