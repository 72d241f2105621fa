/*
 * Reads tables through their heap and their primary key's index, without SQL. That is faster, and
 * it runs nothing that the table's owner wrote: no policy, cast or index expression.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/storage/attempt.h"
#include "common/storage/locks.h"
#include "common/storage/row_json.h"
#include "common/storage/row_key.h"
#include "common/storage/table_reader.h"

/* These keep the table's lock to some milliseconds. */
#define FULL_BYTES (2 * 1024 * 1024)
#define SCANNED_BLOCKS 1024

#define OFFSET_BITS 16

typedef struct OpenLeaf
{
	const TableLeaf *leaf;
	Relation relation;
	PrimaryKey key;
	RowWriter *writer;
	ScanKeyData conditions[INDEX_MAX_KEYS]; /* that each column of the key equals a value */
} OpenLeaf;

struct TableReader
{
	int32 source_id;
	const TableShape *shape;
	TableRows *rows;
	OpenLeaf **open; /* for each of the shape's leaves, once it is needed */
	MemoryContext lasting;
	MemoryContext scratch; /* is emptied after each row */
	StringInfoData written;
};

TableReader *
table_reader_open(int32 source_id, const TableShape *shape, TableRows *rows)
{
	TableReader *reader = palloc(sizeof(TableReader));

	*reader = (TableReader){.source_id = source_id,
	                        .shape = shape,
	                        .rows = rows,
	                        .open = palloc0(shape->leaf_count * sizeof(OpenLeaf *)),
	                        .lasting = CurrentMemoryContext,
	                        .scratch = AllocSetContextCreate(CurrentMemoryContext, "ranking row",
	                                                         ALLOCSET_DEFAULT_SIZES)};
	initStringInfo(&reader->written);
	pin_output_settings();
	return reader;
}

void
table_reader_close(TableReader *reader)
{
	for (int i = 0; i < reader->shape->leaf_count; i++)
		if (reader->open[i] != NULL)
			table_close(reader->open[i]->relation, NoLock);
	MemoryContextDelete(reader->scratch);
}

static void
require_same(bool is_same)
{
	if (!is_same)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("it is being altered"));
}

/* A partition may have its columns in another order than its parent. */
static List *
column_numbers(Relation relation, const List *columns)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach (cell, columns)
	{
		const TableColumn *column = lfirst(cell);
		AttrNumber number = get_attnum(RelationGetRelid(relation), column->name);

		require_same(number > 0 &&
		             TupleDescAttr(RelationGetDescr(relation), number - 1)->atttypid ==
		                 column->type);
		numbers = lappend_int(numbers, number);
	}
	return numbers;
}

static void
prepare_conditions(OpenLeaf *open)
{
	Relation index = index_open(open->key.index, AccessShareLock);

	for (int i = 0; i < open->key.count; i++)
	{
		Oid type = index->rd_opcintype[i];
		Oid equals = get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber);

		ScanKeyEntryInitialize(&open->conditions[i], 0, open->key.columns[i], BTEqualStrategyNumber,
		                       InvalidOid, index->rd_indcollation[i], get_opcode(equals), 0);
	}
	index_close(index, NoLock);
}

static OpenLeaf *
open_leaf(TableReader *reader, const TableLeaf *leaf)
{
	OpenLeaf **place = &reader->open[leaf - reader->shape->leaves];

	if (*place != NULL)
		return *place;
	if (!table_try_lock(leaf->oid, AccessShareLock))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
		        errmsg("another transaction has locked it"));

	OpenLeaf *open = palloc(sizeof(OpenLeaf));

	open->leaf = leaf;
	open->relation = table_open(leaf->oid, NoLock);
	open->key = primary_key_of(open->relation);
	require_same(open->relation->rd_rel->relfilenode == leaf->filenode &&
	             open->key.constraint == leaf->primary_key);
	open->writer = row_writer_create(RelationGetDescr(open->relation),
	                                 column_numbers(open->relation, reader->shape->columns));
	prepare_conditions(open);
	return *place = open;
}

static bool
table_rows_are_full(const TableRows *rows)
{
	return rows->count >= rows->most || rows->bytes >= FULL_BYTES;
}

static void
add_message(TableReader *reader, Message message, const Origin *origin)
{
	TableRows *rows = reader->rows;

	if (rows->count == rows->capacity)
	{
		rows->capacity = Max(16, rows->capacity * 8);
		rows->messages = rows->count == 0
		                     ? palloc(rows->capacity * sizeof(Message))
		                     : repalloc(rows->messages, rows->capacity * sizeof(Message));
		rows->origins = rows->count == 0 ? palloc(rows->capacity * sizeof(Origin))
		                                 : repalloc(rows->origins, rows->capacity * sizeof(Origin));
	}
	rows->messages[rows->count] = message;
	rows->origins[rows->count++] = *origin;
	rows->bytes += message.key.length + message.payload.length;
}

/* Returns the row's key. */
static Text
add_row(TableReader *reader, const OpenLeaf *open, HeapTuple row, const Origin *origin)
{
	StringInfo written = &reader->written;

	MemoryContextSwitchTo(reader->scratch);
	resetStringInfo(written);
	row_key_append(written, &open->key, row, RelationGetDescr(open->relation));

	int key_length = written->len;

	row_json_append(written, open->writer, row);
	MemoryContextSwitchTo(reader->lasting);
	MemoryContextReset(reader->scratch);

	char *copy = memcpy(palloc(written->len), written->data, written->len);
	Message message = {.key = {copy, key_length},
	                   .payload = {copy + key_length, written->len - key_length}};

	add_message(reader, message, origin);
	return message.key;
}

static Origin
origin_in(const TableReader *reader, const TableLeaf *leaf, TimestampTz changed_at)
{
	return (Origin){.source_id = reader->source_id,
	                .record_time = changed_at,
	                .counts_from = DT_NOBEGIN,
	                .counts_until = DT_NOEND,
	                .reading = leaf != NULL ? leaf->reading : 0,
	                .untimed =
	                    TIMESTAMP_IS_NOBEGIN(changed_at) ? UNTIMED_IS_REJECTED : UNTIMED_COUNTS,
	                .new_rows_from = DT_NOBEGIN};
}

int64
table_reader_scan(TableReader *reader, const TableLeaf *leaf)
{
	OpenLeaf *open = open_leaf(reader, leaf);
	Origin origin = origin_in(reader, leaf, DT_NOBEGIN);
	TableScanDesc scan =
		table_beginscan_strat(open->relation, GetActiveSnapshot(), 0, NULL, true, false);
	int64 blocks = ((HeapScanDesc) scan)->rs_nblocks;
	int64 first = leaf->position >> OFFSET_BITS;
	int64 end = Min(first + SCANNED_BLOCKS, blocks);
	int64 next = end < blocks ? end << OFFSET_BITS : SCANNED;
	HeapTuple row;

	origin.untimed = reader->shape->untimed;
	origin.new_rows_from = reader->shape->new_rows_from;
	if (first < end)
		heap_setscanlimits(scan, (BlockNumber) first, (BlockNumber) (end - first));
	while (first < end && (row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		int64 position = (int64) ItemPointerGetBlockNumber(&row->t_self) << OFFSET_BITS |
		                 ItemPointerGetOffsetNumber(&row->t_self);

		if (position < leaf->position)
			continue;
		if (table_rows_are_full(reader->rows))
		{
			next = position;
			break;
		}
		add_row(reader, open, row, &origin);
	}
	table_endscan(scan);
	return next;
}

/* An entry's keys, as text and as values. */
typedef struct Keys
{
	const OpenLeaf *open;
	int count;
	Text *written;
	Datum *values; /* a run for each key */
} Keys;

static Keys
split_keys(Text all, int from)
{
	Keys keys = {0};

	for (int at = from; at < all.length; at++)
		keys.count += all.data[at] == '\n';
	keys.written = palloc(keys.count * sizeof(Text));
	for (int i = 0, at = from; i < keys.count; i++)
	{
		const char *end = memchr(all.data + at, '\n', all.length - at);

		keys.written[i] = (Text){all.data + at, (int) (end - all.data) - at};
		at += keys.written[i].length + 1;
	}
	return keys;
}

/* A key of a composite type may have domains in it, whose checks are the owner's code. */
static void
parse_keys(void *argument)
{
	Keys *keys = argument;
	const PrimaryKey *key = &keys->open->key;

	SetUserIdAndSecContext(keys->open->relation->rd_rel->relowner, SECURITY_RESTRICTED_OPERATION);
	keys->values = palloc(sizeof(Datum) * keys->count * key->count);
	for (int i = 0; i < keys->count; i++)
		row_key_parse(keys->written[i], key, keys->values + (Size) i * key->count);
}

/*
 * Adds the row that has this key, if there is one. Returns whether its key is also written the
 * same: 1.0 and 1.00 are equal, but are remembered as two rows.
 */
static bool
find_row(TableReader *reader, const OpenLeaf *open, Text written, const Datum *values,
         TimestampTz changed_at)
{
	ScanKeyData conditions[INDEX_MAX_KEYS];
	Origin origin = origin_in(reader, open->leaf, changed_at);

	for (int i = 0; i < open->key.count; i++)
	{
		conditions[i] = open->conditions[i];
		conditions[i].sk_argument = values[i];
	}

	SysScanDesc scan = systable_beginscan(open->relation, open->key.index, true,
	                                      GetActiveSnapshot(), open->key.count, conditions);
	HeapTuple row = systable_getnext(scan);
	bool is_same = row != NULL && text_equal(add_row(reader, open, row, &origin), written);

	systable_endscan(scan);
	return is_same;
}

static void
add_tombstone(TableReader *reader, Text key, TimestampTz changed_at)
{
	Origin origin = origin_in(reader, NULL, changed_at);

	add_message(reader, (Message){.key = {pnstrdup(key.data, key.length), key.length}}, &origin);
}

int
table_reader_look_up(TableReader *reader, const TableChange *change, int from)
{
	const TableLeaf *named = table_shape_leaf(reader->shape, change->leaf);
	const TableLeaf *leaves = named != NULL ? named : reader->shape->leaves;
	int leaf_count = named != NULL ? 1 : reader->shape->leaf_count;
	Keys keys = split_keys(change->keys, from);

	/* Keys that no longer parse are from before a change of the key, which begins a new scan. */
	keys.open = leaf_count > 0 ? open_leaf(reader, leaves) : NULL;
	if (keys.open == NULL || !attempt_on_input(parse_keys, &keys))
		return change->keys.length;

	for (int i = 0; i < keys.count; i++)
	{
		const Datum *values = keys.values + (Size) i * keys.open->key.count;
		bool found = false;

		if (table_rows_are_full(reader->rows))
			return (int) (keys.written[i].data - change->keys.data);
		CHECK_FOR_INTERRUPTS();
		for (int leaf = 0; leaf < leaf_count && !found; leaf++)
			found = find_row(reader, open_leaf(reader, &leaves[leaf]), keys.written[i], values,
			                 change->changed_at);
		if (!found)
			add_tombstone(reader, keys.written[i], change->changed_at);
	}
	return change->keys.length;
}
