/* The SQL functions with which ranking.items is checked and read. */
#include "postgres.h"

#include "common/base/text.h"
#include "common/storage/locks.h"
#include "common/storage/query.h"

PG_FUNCTION_INFO_V1(ranking_is_name);
Datum
ranking_is_name(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(!PG_ARGISNULL(0) && datum_is_name(PG_GETARG_DATUM(0)));
}

PG_FUNCTION_INFO_V1(ranking_try_lock_items);
Datum
ranking_try_lock_items(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(table_try_lock(extension_table("items"), AccessShareLock));
}
