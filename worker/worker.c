/* How a worker's stages report trouble, and how the worker comes to restart. */
#include "postgres.h"

#include <sys/stat.h>

#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/guc.h"

#include "common/base/settings.h"
#include "common/kafka/properties.h"
#include "worker/worker.h"

void
trouble_report(Worker *worker, Trouble kind, const char *format, ...)
{
	char message[TROUBLE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (slot_set_trouble(worker->slot, kind, message))
		ereport(WARNING, errmsg("ranking: %s", message));
}

void
trouble_clear(Worker *worker, Trouble kind)
{
	/* No other process sets a trouble while this one runs, so it may read without the lock. */
	if (worker->slot->troubles[kind][0] != '\0')
		slot_set_trouble(worker->slot, kind, NULL);
}

void
worker_restart(Worker *worker)
{
	slot_request(worker->board_id);
	proc_exit(0);
}

void
worker_retire(Worker *worker)
{
	slot_release(worker->slot, worker->requests_seen);
	proc_exit(0);
}

static void
describe_file(StringInfo description, const char *path)
{
	struct stat file = {0};

	(void) stat(path, &file);
	appendStringInfo(description, "%s %ld.%ld\n", path, (long) file.st_mtim.tv_sec,
	                 file.st_mtim.tv_nsec);
}

/* Describes all that the connections depend on, so that a reload that changes it is noticed. */
static char *
describe_connections(const Worker *worker)
{
	StringInfoData description;
	ListCell *cell;

	initStringInfo(&description);
	appendStringInfo(&description, "%s\n%s\n", ranking_kafka_brokers, ranking_redis_url);
	describe_file(&description, ranking_kafka_config_file);
	describe_file(&description, ranking_redis_password_file);
	describe_file(&description, ranking_redis_ca_file);
	describe_file(&description, ranking_redis_cert_file);
	describe_file(&description, ranking_redis_key_file);
	foreach (cell, worker->clusters)
		describe_file(&description, kafka_properties_path(lfirst(cell)));
	return description.data;
}

void
worker_note_connections(Worker *worker)
{
	worker->connections_at_start = describe_connections(worker);
}

void
worker_note_cluster(Worker *worker, const char *cluster)
{
	worker->clusters = lappend(worker->clusters, (char *) cluster);
	worker_note_connections(worker);
}

/* Restarts the worker, unless the changes to its board have left counting as it was. */
static void
follow_board(Worker *worker)
{
	Oid database;

	if (worker->board == NULL)
		worker_restart(worker);

	/* This waits for slot_request to finish, so that it cannot clear the revision written below. */
	slot_identify(worker->slot, &database, &worker->board_id, &worker->requests_seen);
	transaction_begin_reading(worker);
	transaction_commit(worker);
	pg_atomic_write_u64(&worker->slot->revision, worker->revision);
}

void
worker_heed_signals(Worker *worker)
{
	CHECK_FOR_INTERRUPTS();
	if (worker->slot->requests != worker->requests_seen)
		follow_board(worker);
	if (!ConfigReloadPending && !pg_atomic_read_u32(&worker->slot->must_reload))
		return;

	ConfigReloadPending = false;
	pg_atomic_exchange_u32(&worker->slot->must_reload, false);
	ProcessConfigFile(PGC_SIGHUP);

	char *connections = describe_connections(worker);

	if (strcmp(connections, worker->connections_at_start) != 0)
		worker_restart(worker);
	pfree(connections);
}

void
trouble_show(Worker *worker, Trouble kind, const char *message)
{
	if (message != NULL)
		trouble_report(worker, kind, "%s", message);
	else
		trouble_clear(worker, kind);
}
