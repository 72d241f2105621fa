/* Runs statements on behalf of the update script. */
#include "postgres.h"

#include "commands/extension.h"
#include "executor/spi.h"

#include "common/storage/update_script.h"

void
execute_outside_script(const char *statement)
{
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
}
