/* SQL functions that tell the extension's own SQL about boards. */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/base/clock.h"
#include "common/storage/boards.h"

PG_FUNCTION_INFO_V1(ranking_database_identity);
Datum
ranking_database_identity(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(database_identity());
}

PG_FUNCTION_INFO_V1(ranking_board_id);
Datum
ranking_board_id(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(board_argument(fcinfo)->id);
}

PG_FUNCTION_INFO_V1(ranking_ranking_board_id);
Datum
ranking_ranking_board_id(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(list_argument(fcinfo)->board->id);
}

PG_FUNCTION_INFO_V1(ranking_retains_from);
Datum
ranking_retains_from(PG_FUNCTION_ARGS)
{
	Period unit = period_unit(period_named(text_to_cstring(PG_GETARG_TEXT_PP(1))));

	PG_RETURN_TIMESTAMPTZ(board_retains_from(board_with_id(PG_GETARG_INT32(0)), unit, clock_now()));
}
