/* Rounds exact scores. */
#include "postgres.h"

#include "common/scoring/score.h"

/* Rounds half up. */
static uint128
to_millionths(uint128 high, uint64 low)
{
	const uint64 unit = UNITS_PER_MILLIONTH;
	uint128 upper = 0;

	if (unlikely(high >= unit))
	{
		upper = high / unit;
		high %= unit;
	}
	return (upper << 64) + ((high << 64 | low) + unit / 2) / unit;
}

static double
nearest_double(uint128 millionths)
{
	const uint64 split = UINT64CONST(10000000000000000000);
	char digits[64];

	/* Both operands are exact, so the one division rounds correctly. */
	if (likely(millionths < UINT64CONST(1) << 53))
		return (double) (int64) millionths / (double) MILLION;

	snprintf(digits, sizeof(digits), "%llu%019llue-6", (unsigned long long) (millionths / split),
	         (unsigned long long) (millionths % split));
	return strtod(digits, NULL);
}

double
score_round(Score score)
{
	Score size = score_abs(score);
	uint128 millionths = to_millionths(size.high, size.low);
	double rounded = nearest_double(millionths);

	return score.high < 0 && millionths != 0 ? -rounded : rounded;
}
