/* How the extension's background processes are started, and connect to a database. */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

#include "common/storage/shared.h"
#include "worker/process.h"

bool
process_start(BackgroundWorker *description, Datum argument, BackgroundWorkerHandle **handle)
{
	description->bgw_main_arg = argument;
	description->bgw_notify_pid = MyProcPid;
	if (RegisterDynamicBackgroundWorker(description, handle))
		return true;
	process_wanted_announce();
	return false;
}

void
process_connect(Oid database)
{
	/* A database's owner can set these for all its sessions, which must not affect ours. */
	static const char *const pinned[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"lock_timeout", "0"},
#if PG_VERSION_NUM >= 170000
		{"transaction_timeout", "0"},
#endif
		{"deadlock_timeout", "100ms"}, /* a deadlock ends our transaction, not the user's */
		{"max_parallel_workers_per_gather", "0"},
		{"lc_time", "C"}, /* to_char spells keys, and needs a transaction for any other */
	};

	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	for (size_t i = 0; i < lengthof(pinned); i++)
		SetConfigOption(pinned[i][0], pinned[i][1], PGC_SUSET, PGC_S_OVERRIDE);
}
