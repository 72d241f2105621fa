/* A function that the update script needs and can't write in SQL. */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/storage/update_script.h"

PG_FUNCTION_INFO_V1(ranking_execute_outside_script);
Datum
ranking_execute_outside_script(PG_FUNCTION_ARGS)
{
	execute_outside_script(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	PG_RETURN_VOID();
}
