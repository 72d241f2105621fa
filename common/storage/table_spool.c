/*
 * The spool is a directory in the data directory. Each file is named for its database, its board
 * and its subtransaction, and holds records of a SpoolHeader followed by the keys.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/transam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"

#include "common/storage/query.h"
#include "common/storage/table_spool.h"

#define DIRECTORY "ranking_spool"
#define FORMAT_VERSION 1

typedef struct SpoolHeader
{
	uint8 version;
	uint8 unused[3];
	int32 source_id;
	Oid leaf;
	int32 length;
	TimestampTz changed_at;
} SpoolHeader;

static __attribute__((noreturn)) void
report_failure(const char *path)
{
	ereport(ERROR, errcode_for_file_access(), errmsg("could not use file \"%s\": %m", path));
}

void
table_spool_append(const TableChange *change)
{
	SpoolHeader header = {.version = FORMAT_VERSION,
	                      .source_id = change->source_id,
	                      .leaf = change->leaf,
	                      .length = change->keys.length,
	                      .changed_at = change->changed_at};
	char *path =
		psprintf(DIRECTORY "/%u.%d.%u", MyDatabaseId, change->board_id, GetCurrentTransactionId());

	if (MakePGDirectory(DIRECTORY) == 0)
		fsync_fname(".", true);

	FILE *file = AllocateFile(path, "ab");

	if (file == NULL || fwrite(&header, sizeof(header), 1, file) != 1 ||
	    fwrite(change->keys.data, change->keys.length, 1, file) != 1 || fflush(file) != 0 ||
	    pg_fsync(fileno(file)) != 0)
		report_failure(path);
	FreeFile(file);
	fsync_fname(DIRECTORY, true);
	pfree(path);
}

/* Returns false if the log is locked. */
static bool
copy_to_log(const char *path, int32 board_id)
{
	FILE *file = AllocateFile(path, "rb");
	SpoolHeader header;
	bool appended = true;

	if (file == NULL)
		report_failure(path);
	while (appended && fread(&header, sizeof(header), 1, file) == 1 &&
	       header.version == FORMAT_VERSION)
	{
		char *keys = palloc(header.length);
		TableChange change = {.board_id = board_id,
		                      .source_id = header.source_id,
		                      .leaf = header.leaf,
		                      .changed_at = header.changed_at,
		                      .keys = {keys, header.length}};

		if (fread(keys, header.length, 1, file) == 1)
			appended = table_change_try_append(&change);
		pfree(keys);
	}
	FreeFile(file);
	return appended;
}

/* A file that came with a base backup may be of a transaction whose fate can't be looked up. */
static bool
may_have_committed(TransactionId xid)
{
	Datum status;
	FullTransactionId next = ReadNextFullTransactionId();
	uint64 age = (uint32) (XidFromFullTransactionId(next) - xid);
	LOCAL_FCINFO(call, 1);

	if (age == 0 || age > U64FromFullTransactionId(next))
		return true;
	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){UInt64GetDatum(U64FromFullTransactionId(next) - age), false};
	status = pg_xact_status(call);
	return call->isnull || strcmp(TextDatumGetCString(status), "aborted") != 0;
}

List *
table_spool_load(int32 board_id)
{
	DIR *directory = AllocateDir(DIRECTORY);
	char *prefix = psprintf("%u.%d.", MyDatabaseId, board_id);
	List *loaded = NIL;
	struct dirent *entry;

	if (directory == NULL && errno == ENOENT)
		return NIL;
	while ((entry = ReadDir(directory, DIRECTORY)) != NULL)
	{
		if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
			continue;

		TransactionId xid = (TransactionId) strtoul(entry->d_name + strlen(prefix), NULL, 10);
		char *path = psprintf(DIRECTORY "/%s", entry->d_name);

		/* The worker waits for the lock here, where the writers would not. */
		LockRelationOid(extension_table("_table_change"), RowExclusiveLock);
		if (!TransactionIdIsInProgress(xid) &&
		    (!may_have_committed(xid) || copy_to_log(path, board_id)))
			loaded = lappend(loaded, path);
	}
	FreeDir(directory);
	if (loaded != NIL)
		ForceSyncCommit();
	return loaded;
}

void
table_spool_remove(const List *paths)
{
	ListCell *cell;

	foreach (cell, paths)
		if (unlink(lfirst(cell)) != 0 && errno != ENOENT)
			report_failure(lfirst(cell));
}
