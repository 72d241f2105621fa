/* The library's entry point. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "common/base/background.h"
#include "extension/read/live.h"
#include "extension/settings.h"
#include "common/storage/shared.h"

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

void
_PG_init(void)
{
	settings_define();
	if (!process_shared_preload_libraries_in_progress)
		return;

	shared_install();
	live_install();
	if (!IsBinaryUpgrade)
		register_launcher();
}
