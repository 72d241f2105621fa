/* A function that the update script needs and can't write in SQL. */
#include "postgres.h"

#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/builtins.h"

/*
 * Runs a statement as if the user had run it after the update. PostgreSQL takes a GRANT in an
 * extension's script for part of the extension, and pg_dump would leave it out.
 */
PG_FUNCTION_INFO_V1(ranking_execute_outside_script);
Datum
ranking_execute_outside_script(PG_FUNCTION_ARGS)
{
	const char *statement = text_to_cstring(PG_GETARG_TEXT_PP(0));
	bool was_creating = creating_extension;

	SPI_connect();
	creating_extension = false;
	PG_TRY();
	{
		if (SPI_execute(statement, false, 0) < 0)
			elog(ERROR, "could not execute \"%s\"", statement);
	}
	PG_FINALLY();
	{
		creating_extension = was_creating;
	}
	PG_END_TRY();
	SPI_finish();
	PG_RETURN_VOID();
}
