/* Appends to ranking._table_change without SQL, and reads and deletes its rows. */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/array.h"

#include "common/base/packing.h"
#include "common/storage/insert.h"
#include "common/storage/locks.h"
#include "common/storage/query.h"
#include "common/storage/table_changes.h"

#define FORMAT_VERSION 1
#define READ_ENTRIES 2000

bool
table_change_try_append(const TableChange *change)
{
	static const InsertColumn columns[] = {{"source_id", INT4OID},
	                                       {"board_id", INT4OID},
	                                       {"id", INT8OID},
	                                       {"writer", INT4OID},
	                                       {"changed_at", TIMESTAMPTZOID},
	                                       {"leaf", OIDOID},
	                                       {"rejections", INT4OID},
	                                       {"keys", BYTEAOID}};
	static const bool nulls[lengthof(columns)] = {false};
	Oid table = extension_table("_table_change");

	/* The worker's search of the log relies on the table being locked before the id is drawn. */
	if (!OidIsValid(table) || !table_try_lock(table, RowExclusiveLock))
		return false;

	Inserter *log = inserter_open(table, columns, lengthof(columns));
	bytea *keys = pack_versioned(FORMAT_VERSION, change->keys);
	Datum values[] = {Int32GetDatum(change->source_id),
	                  Int32GetDatum(change->board_id),
	                  Int64GetDatum((int64) GetXLogInsertRecPtr()),
	                  Int32GetDatum(MyProcPid),
	                  TimestampTzGetDatum(change->changed_at),
	                  ObjectIdGetDatum(change->leaf),
	                  Int32GetDatum(change->rejections),
	                  PointerGetDatum(keys)};

	inserter_add(log, values, nulls);
	inserter_close(log);
	pfree(keys);
	return true;
}

static Text
unpack_keys(Text packed)
{
	Unpacker from = unpack_begin(packed, FORMAT_VERSION, "keys of changed rows");

	return unpack_bytes(&from, from.end - from.next);
}

List *
table_changes_oldest(int32 source_id, int64 from_id, bool *has_more)
{
	Rows rows = query_active("SELECT id, changed_at, leaf, rejections, keys, writer"
	                         " FROM ranking._table_change WHERE source_id = $1 AND id >= $2"
	                         " ORDER BY id LIMIT $3",
	                         ARG_INT32(source_id), ARG_INT64(from_id), ARG_INT32(READ_ENTRIES));
	List *changes = NIL;

	for (int64 row = 0; row < rows.count; row++)
	{
		TableChange *change = palloc(sizeof(TableChange));

		*change = (TableChange){.source_id = source_id,
		                        .place = {rows_int64(rows, row, 0), rows_int32(rows, row, 5)},
		                        .changed_at = rows_time(rows, row, 1),
		                        .leaf = DatumGetObjectId(rows_datum(rows, row, 2)),
		                        .rejections = rows_int32(rows, row, 3),
		                        .keys = unpack_keys(bytes_from_datum(rows_datum(rows, row, 4)))};
		changes = lappend(changes, change);
	}
	*has_more = rows.count == READ_ENTRIES;
	return changes;
}

int64
table_changes_oldest_id(int32 source_id, int64 from_id)
{
	Rows rows = query_fresh("SELECT id FROM ranking._table_change WHERE source_id = $1 AND id >= $2"
	                        " ORDER BY id LIMIT 1",
	                        ARG_INT32(source_id), ARG_INT64(from_id));

	return rows.count > 0 ? rows_int64(rows, 0, 0) : NO_ROW;
}

int64
table_changes_last_id(void)
{
	return (int64) GetXLogInsertRecPtr() - 1;
}

/* IS TRUE makes the list a hash table, where a join might be planned as a loop within a loop. */
void
table_changes_delete(int32 source_id, const ChangeId *ids, int count)
{
	ArrayBuildState *numbers = initArrayResult(INT8OID, CurrentMemoryContext, false);
	ArrayBuildState *writers = initArrayResult(INT4OID, CurrentMemoryContext, false);

	for (int i = 0; i < count; i++)
	{
		accumArrayResult(numbers, Int64GetDatum(ids[i].id), false, INT8OID, CurrentMemoryContext);
		accumArrayResult(writers, Int32GetDatum(ids[i].writer), false, INT4OID,
		                 CurrentMemoryContext);
	}
	query_fresh("DELETE FROM ranking._table_change WHERE source_id = $1 AND id BETWEEN $2 AND $3"
	            " AND ((id, writer) IN (SELECT * FROM unnest($4, $5))) IS TRUE",
	            ARG_INT32(source_id), ARG_INT64(ids[0].id), ARG_INT64(ids[count - 1].id),
	            ARG(INT8ARRAYOID, makeArrayResult(numbers, CurrentMemoryContext)),
	            ARG(INT4ARRAYOID, makeArrayResult(writers, CurrentMemoryContext)));
}

void
table_changes_delete_unwanted(int32 board_id)
{
	query_fresh("DELETE FROM ranking._table_change WHERE source_id = ANY (ARRAY("
	            "    SELECT id FROM ranking._source WHERE board_id = $1 AND dropped))",
	            ARG_INT32(board_id));
}
