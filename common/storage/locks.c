/* Locks that last to the end of the transaction. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/relcache.h"

#include "common/storage/locks.h"

/* The advisory locks of SQL have 1 or 2 in this field, so no user can take ours. */
#define WORKER_LOCK_CLASS 0x5257

/* DROP EXTENSION takes this lock before any table's, so it can't deadlock with the caller. */
bool
lock_extension(void)
{
	Oid extension = get_extension_oid("ranking", true);

	if (!OidIsValid(extension))
		return false;
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	return get_extension_oid("ranking", true) == extension;
}

void
lock_worker(int32 board_id)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, board_id, WORKER_LOCK_CLASS);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	AcceptInvalidationMessages();
}

bool
table_try_lock(Oid table, LOCKMODE mode)
{
	ListCell *cell;

	if (!ConditionalLockRelationOid(table, mode))
		return false;

	Relation relation = table_open(table, NoLock);
	List *indexes = RelationGetIndexList(relation);

	table_close(relation, NoLock);
	foreach (cell, indexes)
		if (!ConditionalLockRelationOid(lfirst_oid(cell), mode))
			return false;
	list_free(indexes);
	return true;
}
