/* The SQL function with which the triggers of ranking.items check names. */
#include "postgres.h"

#include "common/base/text.h"

PG_FUNCTION_INFO_V1(ranking_is_name);
Datum
ranking_is_name(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(!PG_ARGISNULL(0) && datum_is_name(PG_GETARG_DATUM(0)));
}
