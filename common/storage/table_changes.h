/*
 * The log of changed rows, ranking._table_change. An entry's keys are stored as a version byte of 1
 * and then the text of each key (see row_key.h), followed by a newline.
 */
#ifndef RANKING_TABLE_CHANGES_H
#define RANKING_TABLE_CHANGES_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "common/base/text.h"

typedef struct ChangeId
{
	int64 id;
	int32 writer;
} ChangeId;

typedef struct TableChange
{
	int32 board_id;
	int32 source_id;
	Oid leaf;
	int32 rejections;
	ChangeId place; /* is set when it is read */
	TimestampTz changed_at;
	Text keys; /* without the version byte */
} TableChange;

/*
 * Appends an entry and returns true, unless that would mean waiting for a lock. It needs no query
 * scope and no rights.
 */
extern bool table_change_try_append(const TableChange *change);

/*
 * Returns a bounded list of a source's oldest entries from this id on, under the active snapshot,
 * and says whether there are more. They last as long as the query scope.
 */
extern List *table_changes_oldest(int32 source_id, int64 from_id, bool *has_more);

extern int64 table_changes_oldest_id(int32 source_id, int64 from_id); /* NO_ROW if there is none */
extern void table_changes_delete(int32 source_id, const ChangeId *ids, int count); /* in order */

/* An id that no entry so far is above, and that every entry yet to be begun will be. */
extern int64 table_changes_last_id(void);

/* Deletes the entries of a board's sources that have been dropped. */
extern void table_changes_delete_unwanted(int32 board_id);

#endif
