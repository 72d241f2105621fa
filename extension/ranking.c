/* The library's entry point. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "common/base/background.h"
#include "common/scoring/zone_data.h"
#include "common/storage/shared.h"
#include "extension/read/live.h"
#include "extension/settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/* The server finds the function by its name, in worker/launcher.c. */
static void
register_launcher(void)
{
	BackgroundWorker launcher = background_process("ranking launcher", "ranking_launcher_main");

	launcher.bgw_restart_time = 1;
	RegisterBackgroundWorker(&launcher);
}

/*
 * Every worker needs all the zones, and shares them if the postmaster has read them. A failure must
 * not keep the server from starting: a worker then tries again, and reports it.
 */
static void
preload_zones(void)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		iana_zones_load();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		AtEOXact_Files(false);
	}
	PG_END_TRY();
}

void
_PG_init(void)
{
	settings_define();
	if (!process_shared_preload_libraries_in_progress)
		return;

	shared_install();
	live_install();
	preload_zones();
	if (!IsBinaryUpgrade)
		register_launcher();
}
