/* SQL functions that tell the extension's own SQL about periods, zones and windows. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/base/clock.h"
#include "common/scoring/calendar.h"
#include "common/scoring/zone_data.h"
#include "extension/result.h"

PG_FUNCTION_INFO_V1(ranking_window_at);
Datum
ranking_window_at(PG_FUNCTION_ARGS)
{
	const Zone *zone = zone_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	Period period = period_named(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	Window window = window_at(zone, period, PG_GETARG_TIMESTAMPTZ(2));
	Datum values[] = {TimestampTzGetDatum(window.start), TimestampTzGetDatum(window.end)};

	return result_row(fcinfo, values, (bool[]){false, false});
}

PG_FUNCTION_INFO_V1(ranking_period);
Datum
ranking_period(PG_FUNCTION_ARGS)
{
	Period period = period_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	Datum values[] = {CStringGetTextDatum(period_name(period)),
	                  CStringGetTextDatum(period_name(period_unit(period))),
	                  Int32GetDatum(period_steps(period)), BoolGetDatum(period_rolls(period))};

	return result_row(fcinfo, values, (bool[]){false, false, !period_rolls(period), false});
}

PG_FUNCTION_INFO_V1(ranking_iana_zone);
Datum
ranking_iana_zone(PG_FUNCTION_ARGS)
{
	const char *name = iana_zone_name(bytes_from_datum(PG_GETARG_DATUM(0)));

	if (name == NULL)
		PG_RETURN_NULL();
	return CStringGetTextDatum(name);
}

PG_FUNCTION_INFO_V1(ranking_now);
Datum
ranking_now(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(clock_now());
}
