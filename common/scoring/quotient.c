/*
 * Divides scores. A double nearly always shows which way the quotient rounds. If it is too near a
 * half, or too large, the quotient is worked out again in whole numerics.
 */
#include "postgres.h"

#include <math.h>

#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "common/scoring/quotient.h"

/* The few operations on doubles are off by far less than this share of their result. */
#define DOUBT 1e-14

/* The square root of a score's unit is 10^-9, so a root quotient is in units of 10^-9. */
#define ROOT_UNITS_PER_MILLIONTH 1000

typedef Datum (*TwiceMillionths)(Datum dividend, Datum divisor);

static double
score_to_double(Score size)
{
	return (double) size.high * 0x1p64 + (double) size.low;
}

static Datum
whole(int64 number)
{
	return NumericGetDatum(int64_to_numeric(number));
}

static Datum
product(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_mul, a, b);
}

static Datum
sum(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_add, a, b);
}

static Datum
whole_quotient(Datum a, Datum b)
{
	return DirectFunctionCall2(numeric_div_trunc, a, b);
}

static Datum
score_to_numeric(Score size)
{
	Datum number = whole(0);

	for (int shift = 160; shift >= 0; shift -= 32)
		number = sum(product(number, whole(INT64CONST(1) << 32)),
		             whole((uint32) (shift >= 64 ? size.high >> (shift - 64) : size.low >> shift)));
	return number;
}

/* These two return twice the quotient in millionths, rounded down. */
static Datum
twice_quotient(Datum dividend, Datum divisor)
{
	return whole_quotient(product(dividend, whole(2 * MILLION)), divisor);
}

static Datum
twice_root_quotient(Datum dividend, Datum square)
{
	Datum squared = whole_quotient(
		product(product(dividend, dividend), whole(4)),
		product(square, whole(ROOT_UNITS_PER_MILLIONTH * (int64) ROOT_UNITS_PER_MILLIONTH)));
	Datum root = DirectFunctionCall1(numeric_floor, DirectFunctionCall1(numeric_sqrt, squared));

	/* The square root may have been rounded up to a whole number. */
	if (DatumGetBool(DirectFunctionCall2(numeric_gt, product(root, root), squared)))
		return sum(root, whole(-1));
	return root;
}

static pg_noinline double
round_exactly(Score size, Score divisor, TwiceMillionths twice)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "ranking quotient", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Datum doubled = twice(score_to_numeric(size), score_to_numeric(divisor));
	Datum millionths = whole_quotient(sum(doubled, whole(1)), whole(2));
	Datum exact = product(millionths, NumericGetDatum(int64_div_fast_to_numeric(1, 6)));
	double rounded = DatumGetFloat8(DirectFunctionCall1(numeric_float8, exact));

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return rounded;
}

/* The quotient is about dividend / per_millionth millionths. */
static double
round_quotient(Score dividend, Score divisor, double per_millionth, TwiceMillionths twice)
{
	Score size = score_abs(dividend);
	double millionths = score_to_double(size) / per_millionth;
	double rounded = fabs(millionths - floor(millionths) - 0.5) > millionths * DOUBT
	                     ? round(millionths) / MILLION
	                     : round_exactly(size, divisor, twice);

	return dividend.high < 0 && rounded != 0 ? -rounded : rounded;
}

double
quotient_round(Score dividend, Score divisor)
{
	Assert(score_sign(&divisor) > 0);
	return round_quotient(dividend, divisor, score_to_double(divisor) / MILLION, twice_quotient);
}

double
root_quotient_round(Score dividend, Score square)
{
	Assert(score_sign(&square) > 0);
	return round_quotient(dividend, square,
	                      sqrt(score_to_double(square)) * ROOT_UNITS_PER_MILLIONTH,
	                      twice_root_quotient);
}
