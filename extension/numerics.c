/* Makes SQL numerics of the extension's exact numbers. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "common/base/decimal.h"
#include "common/scoring/board.h"
#include "extension/numerics.h"

Datum
numeric_of(Text number)
{
	return DirectFunctionCall3(numeric_in, CStringGetDatum(pnstrdup(number.data, number.length)),
	                           ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

Datum
numeric_of_millionths(int128 millionths)
{
	if (millionths == (int64) millionths && (int64) millionths % MILLION == 0)
		return NumericGetDatum(int64_to_numeric((int64) millionths / MILLION));

	uint128 size = millionths < 0 ? -(uint128) millionths : (uint128) millionths;
	char *digits = psprintf("%s%llu%019llue-6", millionths < 0 ? "-" : "",
	                        (unsigned long long) (size / power_of_ten(19)),
	                        (unsigned long long) (size % power_of_ten(19)));

	return DirectFunctionCall1(numeric_trim_scale, numeric_of(text_of(digits)));
}
