/* The bounds of a window, for SQL. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/scoring/calendar.h"
#include "common/scoring/zone_data.h"

PG_FUNCTION_INFO_V1(ranking_window_at);
Datum
ranking_window_at(PG_FUNCTION_ARGS)
{
	const Zone *zone = zone_named(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	Period period = period_named(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	Window window = window_at(zone, period, PG_GETARG_TIMESTAMPTZ(2));
	Datum values[] = {TimestampTzGetDatum(window.start), TimestampTzGetDatum(window.end)};
	bool nulls[lengthof(values)] = {0};
	TupleDesc columns;

	get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}
