/* Reads ranking._table_source and its views, and reads and writes ranking._table_scan. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/storage/query.h"
#include "common/storage/table_sources.h"

static uint32
hash_text(uint32 hash, const char *string)
{
	return hash_combine(hash, string_hash(string, strlen(string) + 1));
}

/* Returns a hash of the columns, which changes if one is replaced by another of the same name. */
static uint32
load_columns(TableShape *shape, int32 source_id, const Decoder *decoder)
{
	Rows rows = query_active(
		"SELECT attname::text, atttypid, concat_ws(' ', attname, attnum, atttypid)"
		" FROM ranking._table_source JOIN pg_attribute ON attrelid = relation"
		" WHERE source_id = $1 AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'"
		" ORDER BY attnum",
		ARG_INT32(source_id));
	uint32 hash = 0;

	for (int64 row = 0; row < rows.count; row++)
	{
		if (decoder != NULL &&
		    !decoder_reads_member(decoder, text_from_datum(rows_datum(rows, row, 0))))
			continue;

		TableColumn *column = palloc(sizeof(TableColumn));

		*column =
			(TableColumn){rows_string(rows, row, 0), DatumGetObjectId(rows_datum(rows, row, 1))};
		shape->columns = lappend(shape->columns, column);
		hash = hash_text(hash, rows_string(rows, row, 2));
	}
	return hash;
}

static void
load_leaves(TableShape *shape, int32 source_id, uint32 columns_hash)
{
	Rows rows = query_active("SELECT leaf, filenode, primary_key, version FROM ranking._table_leaf"
	                         " WHERE source_id = $1 ORDER BY leaf",
	                         ARG_INT32(source_id));

	shape->leaf_count = (int) rows.count;
	shape->leaves = palloc(rows.count * sizeof(TableLeaf));
	for (int64 row = 0; row < rows.count; row++)
		shape->leaves[row] =
			(TableLeaf){.oid = DatumGetObjectId(rows_datum(rows, row, 0)),
		                .filenode = DatumGetObjectId(rows_datum(rows, row, 1)),
		                .primary_key = DatumGetObjectId(rows_datum(rows, row, 2)),
		                .reading = hash_text(columns_hash, rows_string(rows, row, 3))};
}

TableShape
table_shape_load(int32 source_id, const Decoder *decoder)
{
	Rows rows = query_active(
		"SELECT coalesce(name, relation_name), CASE WHEN name IS NULL THEN $2 ELSE problem END,"
		"       new_rows_from, had_rows"
		" FROM (SELECT id, relation FROM ranking._source) s (id, relation_name)"
		" LEFT JOIN ranking._table_state ON source_id = id AND source_id = $1 WHERE id = $1",
		ARG_INT32(source_id), ARG_STRING("was not restored: call add_table_source again"));
	TableShape shape = {.name = rows_string(rows, 0, 0),
	                    .problem = rows_string(rows, 0, 1),
	                    .new_rows_from = rows_time(rows, 0, 2)};

	if (!TIMESTAMP_IS_NOBEGIN(shape.new_rows_from))
		shape.untimed = UNTIMED_COUNTS_IF_KNOWN;
	else if (rows_bool(rows, 0, 3))
		shape.untimed = UNTIMED_IS_REJECTED;
	if (shape.problem == NULL)
		load_leaves(&shape, source_id, load_columns(&shape, source_id, decoder));
	return shape;
}

static bool
strings_equal(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

bool
table_shapes_equal(const TableShape *a, const TableShape *b)
{
	if (!strings_equal(a->name, b->name) || !strings_equal(a->problem, b->problem) ||
	    a->leaf_count != b->leaf_count)
		return false;
	for (int i = 0; i < a->leaf_count; i++)
		if (a->leaves[i].reading != b->leaves[i].reading)
			return false;
	return true;
}

TableLeaf *
table_shape_leaf(const TableShape *shape, Oid oid)
{
	StaticAssertStmt(offsetof(TableLeaf, oid) == 0, "leaves are compared as OIDs");
	return shape->leaf_count == 0
	           ? NULL
	           : bsearch(&oid, shape->leaves, shape->leaf_count, sizeof(TableLeaf), oid_cmp);
}

static Argument
readings_of(const TableShape *shape)
{
	Datum *readings = palloc(shape->leaf_count * sizeof(Datum));

	for (int i = 0; i < shape->leaf_count; i++)
		readings[i] = Int32GetDatum((int32) shape->leaves[i].reading);
	return ARG(INT4ARRAYOID, PointerGetDatum(construct_array(readings, shape->leaf_count, INT4OID,
	                                                         4, true, TYPALIGN_INT)));
}

bool
table_has_scans(int32 source_id)
{
	return query_fresh("SELECT FROM ranking._table_scan WHERE source_id = $1 LIMIT 1",
	                   ARG_INT32(source_id))
	           .count > 0;
}

bool
table_scans_begin(int32 source_id, TableShape *shape)
{
	Argument readings = readings_of(shape);

	/* Without a backfill, the source's first readings have nothing to scan. */
	query_fresh("INSERT INTO ranking._table_scan (source_id, reading, board_id, position)"
	            " SELECT $1, unnest($2), board_id, CASE WHEN generation > 0 OR EXISTS ("
	            "     SELECT FROM ranking._table_scan WHERE source_id = $1) THEN 0 END"
	            " FROM ranking._table_source WHERE source_id = $1 ON CONFLICT DO NOTHING",
	            ARG_INT32(source_id), readings);

	Rows rows = query_fresh("SELECT coalesce(position, $3)"
	                        " FROM unnest($2) WITH ORDINALITY leaf (reading, number)"
	                        " JOIN ranking._table_scan USING (reading)"
	                        " WHERE source_id = $1 ORDER BY number",
	                        ARG_INT32(source_id), readings, ARG_INT64(SCANNED));

	Assert(rows.count == shape->leaf_count);
	for (int64 row = 0; row < rows.count; row++)
		shape->leaves[row].position = rows_int64(rows, row, 0);

	/* A reading that has ended may come back, as when an attribute is added and then dropped. */
	return query_fresh("UPDATE ranking._table_scan SET position = 0"
	                   " WHERE source_id = $1 AND reading <> ALL ($2)",
	                   ARG_INT32(source_id), readings)
	           .count > 0;
}

void
table_scan_save(int32 source_id, const TableLeaf *leaf)
{
	query_fresh("UPDATE ranking._table_scan SET position = nullif($3, $4)"
	            " WHERE source_id = $1 AND reading = $2",
	            ARG_INT32(source_id), ARG_INT32((int32) leaf->reading), ARG_INT64(leaf->position),
	            ARG_INT64(SCANNED));
}

void
table_scans_forget_ended(int32 source_id, const TableShape *shape)
{
	query_fresh("DELETE FROM ranking._table_scan WHERE source_id = $1 AND reading <> ALL ($2)",
	            ARG_INT32(source_id), readings_of(shape));
}

/* A null reads as 0. */
static Datum
column_of(HeapTuple row, Relation table, const char *name)
{
	bool isnull;
	Datum value = heap_getattr(row, get_attnum(RelationGetRelid(table), name),
	                           RelationGetDescr(table), &isnull);

	return isnull ? (Datum) 0 : value;
}

/*
 * Returns the tables that a source follows, in any version of its row that is or may become
 * current. An ordinary snapshot could give a serializable writer a conflict, and SnapshotSelf could
 * miss both versions of a row whose update commits during the scan.
 */
static List *
followed_tables(Relation sources, int32 source_id, int32 board_id)
{
	SnapshotData dirty;
	List *tables = NIL;
	HeapTuple row;

	InitDirtySnapshot(dirty);

	SysScanDesc scan = systable_beginscan(sources, InvalidOid, false, &dirty, 0, NULL);

	while ((row = systable_getnext(scan)) != NULL)
		if (DatumGetInt32(column_of(row, sources, "source_id")) == source_id &&
		    DatumGetInt32(column_of(row, sources, "board_id")) == board_id &&
		    column_of(row, sources, "dropped_at") == 0)
			tables = lappend_oid(tables, DatumGetObjectId(column_of(row, sources, "relation")));
	systable_endscan(scan);
	return tables;
}

TableFollowing
table_source_follows(int32 source_id, int32 board_id, Relation table)
{
	Oid sources_id = extension_table("_table_source");

	if (!OidIsValid(sources_id) || !ConditionalLockRelationOid(sources_id, AccessShareLock))
		return TABLE_PERHAPS_FOLLOWED;

	Relation sources = table_open(sources_id, NoLock);
	List *followed = followed_tables(sources, source_id, board_id);
	ListCell *cell;

	table_close(sources, AccessShareLock);
	foreach (cell,
	         lcons_oid(RelationGetRelid(table), get_partition_ancestors(RelationGetRelid(table))))
		if (list_member_oid(followed, lfirst_oid(cell)))
			return TABLE_FOLLOWED;
	return TABLE_NOT_FOLLOWED;
}
