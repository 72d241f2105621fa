/* A library that races as it is loaded, to show that ThreadSanitizer is watching the server. */
#include "postgres.h"

#include <threads.h>

#include "fmgr.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static volatile int planted_race;

static int
increment(void *argument)
{
	planted_race++;
	return 0;
}

void
_PG_init(void)
{
	thrd_t thread;

	if (thrd_create(&thread, increment, NULL) != thrd_success)
		elog(ERROR, "could not start a thread");
	pg_usleep(100000);
	planted_race++;
	(void) thrd_join(thread, NULL);
}
