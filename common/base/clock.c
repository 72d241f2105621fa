/* The clocks, and conversions of time. */
#include "postgres.h"

#include "access/xact.h"
#include "portability/instr_time.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/base/clock.h"
#include "common/base/settings.h"

#define UNIX_TO_POSTGRES_MS (SECS_FROM_1970_TO_2000 * 1000)

int64
clock_ms(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return (int64) INSTR_TIME_GET_MICROSEC(now) / 1000;
}

TimestampTz
clock_now(void)
{
	return GetCurrentTimestamp() + ranking_clock_offset * USECS_PER_SEC;
}

TimestampTz
clock_transaction_start(void)
{
	return GetCurrentTransactionStartTimestamp() + ranking_clock_offset * USECS_PER_SEC;
}

TimestampTz
timestamp_minus(TimestampTz at, const Interval *span)
{
	return DatumGetTimestamp(
		DirectFunctionCall2(timestamp_mi_interval, TimestampGetDatum(at), PointerGetDatum(span)));
}

int64
timestamp_to_unix_ms(TimestampTz at)
{
	return (at + UNIX_TO_POSTGRES_MS * 1000) / 1000;
}

TimestampTz
timestamp_from_unix_ms(int64 ms)
{
	return (ms - UNIX_TO_POSTGRES_MS) * 1000;
}
