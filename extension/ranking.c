/* The library's entry point. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "extension/read/live.h"
#include "extension/settings.h"
#include "common/storage/shared.h"
#include "worker/launcher.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	settings_define();
	if (!process_shared_preload_libraries_in_progress)
		return;

	shared_install();
	live_install();
	if (!IsBinaryUpgrade)
		launcher_register();
}
