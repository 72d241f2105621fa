/*
 * Files that hold entries for the log of changed rows while that is locked, as by VACUUM FULL or an
 * update of the extension, so that a writer need not wait for it.
 */
#ifndef RANKING_TABLE_SPOOL_H
#define RANKING_TABLE_SPOOL_H

#include "common/storage/table_changes.h"

/* Adds an entry to the current transaction's file, and flushes that to disk. */
extern void table_spool_append(const TableChange *change);

/*
 * Copies into the log the entries of a board's transactions that have ended. Returns the paths of
 * their files, to be given to table_spool_remove once this transaction has committed.
 */
extern List *table_spool_load(int32 board_id);
extern void table_spool_remove(const List *paths);

#endif
