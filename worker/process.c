/* How the launcher, its scanners and the workers connect to a database. */
#include "postgres.h"

#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

#include "worker/process.h"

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
