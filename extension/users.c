/* The SQL function that hashes a blocked user as the worker will. */
#include "postgres.h"

#include "common/scoring/user.h"

PG_FUNCTION_INFO_V1(ranking_user_hash);
Datum
ranking_user_hash(PG_FUNCTION_ARGS)
{
	Board board = {.id_seed = PG_GETARG_INT64(0)};

	PG_RETURN_INT64((int64) user_hash(&board, text_from_datum(PG_GETARG_DATUM(1))));
}
