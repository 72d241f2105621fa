/* Appends to the trees in ranking._order_chunk, merges their nodes, and walks through them. */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/storage/order_nodes.h"
#include "common/storage/order_tree.h"

/* Large chunks are the cheapest to write, and small ones to merge again and again. */
#define MAX_APPENDED_BYTES (128 * 1024)
#define MAX_MERGED_BYTES (32 * 1024)
#define CROWDED_CHUNKS 16

/* A bulk load would soon crowd a merged node's children too, so it leaves merging to a purge. */
#define BULK_BYTES (2 * 1024 * 1024)
#define BULK_CROWDED_CHUNKS 96

/* Only one key with a flood of entries makes a node this large, and merging would not divide it. */
#define MAX_NODE_BYTES (32 * 1024 * 1024)

#define SCANNED_CHUNKS 64

/* One of a board's trees, while it is written. */
typedef struct Tree
{
	const Board *board;
	OrderEntryKind kind;
	TimestampTz horizon; /* merging drops the entries from before this */
	bool is_bulk;
} Tree;

static ByteBuffer
begin_column(uint32 bytes)
{
	ByteBuffer column = {CurrentMemoryContext, palloc(VARHDRSZ + 1 + bytes), VARHDRSZ + 1,
	                     VARHDRSZ + 1 + bytes};

	column.data[VARHDRSZ] = ORDERS_VERSION;
	return column;
}

static Argument
column_argument(const ByteBuffer *column)
{
	SET_VARSIZE(column->data, column->length);
	return ARG(BYTEAOID, PointerGetDatum(column->data));
}

/* A little more than they take when they are packed. */
static uint64
bytes_of(OrderEntry *const *entries, uint32 count)
{
	uint64 bytes = 0;

	for (uint32 i = 0; i < count; i++)
		bytes += sizeof(OrderKey) + 8 + entries[i]->body.length;
	return bytes;
}

static void
insert_chunk(const Tree *tree, int32 node, OrderEntry *const *entries, uint32 count)
{
	ByteBuffer checks = begin_column(count * CHECK_BYTES);
	ByteBuffer packed = begin_column(bytes_of(entries, count) + MAX_NUMBER_BYTES);
	TimestampTz oldest = KEPT_FOR_GOOD;
	TimestampTz newest = DT_NOBEGIN;
	int32 removals = 0;

	for (uint32 i = 0; i < count; i++)
	{
		__builtin_prefetch(entries[Min(i + 8, count - 1)]->body.data);
		buffer_add(&checks, check_of(&entries[i]->key), CHECK_BYTES);
		entry_append(&packed, entries[i]);
		oldest = Min(oldest, entries[i]->kept_from);
		newest = Max(newest, entries[i]->kept_from);
		removals += entries[i]->is_removal;
	}
	query_fresh("INSERT INTO ranking._order_chunk"
	            " (board_id, kind, node, removals, oldest, newest, checks, entries)"
	            " VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
	            ARG_INT32(tree->board->id), ARG_INT32(tree->kind), ARG_INT32(node),
	            ARG_INT32(removals), ARG_TIME(oldest), ARG_TIME(newest), column_argument(&checks),
	            column_argument(&packed));
	pfree(checks.data);
	pfree(packed.data);
}

typedef struct NodeSize
{
	int64 chunks;
	int64 bytes;
	bool has_waste; /* removals, or entries that have expired */
} NodeSize;

static NodeSize
node_size(const Tree *tree, int32 node)
{
	Rows rows = query_fresh(
		"SELECT count(*), sum(octet_length(entries)), bool_or(removals > 0 OR oldest < $4)"
		"  FROM ranking._order_chunk WHERE board_id = $1 AND kind = $2 AND node = $3",
		ARG_INT32(tree->board->id), ARG_INT32(tree->kind), ARG_INT32(node),
		ARG_TIME(tree->horizon));
	NodeSize size = {rows_int64(rows, 0, 0), rows_int64(rows, 0, 1), rows_bool(rows, 0, 2)};

	rows_free(rows);
	return size;
}

static void merge_node(const Tree *tree, int32 node, uint64 max_bytes);

/* Measuring a node costs as much as appending to it, so only the root is measured every time. */
static void
merge_if_crowded(const Tree *tree, int32 node)
{
	if (node > 0 && pg_prng_uint32(&pg_global_prng_state) % 4 != 0)
		return;

	NodeSize size = node_size(tree, node);

	if (size.chunks >= (tree->is_bulk ? BULK_CROWDED_CHUNKS : CROWDED_CHUNKS) &&
	    size.bytes <= MAX_NODE_BYTES)
		merge_node(tree, node, MAX_MERGED_BYTES);
}

/* Appends the entries to a node or, if they take more than max_bytes, deals them further down. */
static void
place(const Tree *tree, int32 node, OrderEntry *const *entries, uint32 count, uint64 max_bytes)
{
	int depth = depth_of(node);
	uint32 ends[FAN_OUT + 1] = {0};

	CHECK_FOR_INTERRUPTS();
	if (count == 0)
		return;
	if (depth == MAX_DEPTH || bytes_of(entries, count) <= max_bytes)
	{
		insert_chunk(tree, node, entries, count);
		merge_if_crowded(tree, node);
		return;
	}

	OrderEntry **dealt = palloc(count * sizeof(OrderEntry *));

	for (uint32 i = 0; i < count; i++)
		ends[prefix_of(&entries[i]->key, depth + 1) % FAN_OUT + 1]++;
	for (int child = 1; child < FAN_OUT; child++)
		ends[child] += ends[child - 1];
	for (uint32 i = 0; i < count; i++)
		dealt[ends[prefix_of(&entries[i]->key, depth + 1) % FAN_OUT]++] = entries[i];
	for (uint32 child = 0, start = 0; child < FAN_OUT; start = ends[child++])
		place(tree, node * FAN_OUT + 1 + (int32) child, dealt + start, ends[child] - start,
		      MAX_APPENDED_BYTES);
	pfree(dealt);
}

static void
place_all(const Tree *tree, int32 node, Entries *entries, uint64 max_bytes)
{
	if (entries->array == NULL)
		return;

	uint32 count = entries_cancel(entries->array, entries->count);
	OrderEntry **pointers = palloc(count * sizeof(OrderEntry *));

	for (uint32 i = 0; i < count; i++)
		pointers[i] = &entries->array[i];
	place(tree, node, pointers, count, max_bytes);
}

static void
merge_node(const Tree *tree, int32 node, uint64 max_bytes)
{
	MemoryContext caller = begin_scratch();
	Rows rows = query_fresh("DELETE FROM ranking._order_chunk"
	                        " WHERE board_id = $1 AND kind = $2 AND node = $3 RETURNING entries",
	                        ARG_INT32(tree->board->id), ARG_INT32(tree->kind), ARG_INT32(node));
	Entries entries = {0};
	OrderEntry entry;

	for (int64 i = 0; i < rows.count; i++)
		for (Unpacker from = open_column(rows, i, 0); entries_next(&from, &entry);)
			if (entry.kept_from >= tree->horizon)
				add_entry(&entries, &entry);
	place_all(tree, node, &entries, max_bytes);
	rows_free(rows);
	end_scratch(caller);
}

bool
order_tree_is_bulk(const List *packed)
{
	int64 bytes = 0;
	ListCell *cell;

	foreach (cell, packed)
		bytes += ((Text *) lfirst(cell))->length;
	return bytes >= BULK_BYTES;
}

void
order_tree_append(const Board *board, const List *packed)
{
	Entries entries[ENTRY_KINDS] = {0};
	OrderEntry entry;
	ListCell *cell;

	if (packed == NIL)
		return;

	MemoryContext caller = begin_scratch();

	foreach (cell, packed)
		for (Unpacker from = entries_open(*(Text *) lfirst(cell)); entries_next(&from, &entry);)
			add_entry(&entries[entry.kind], &entry);
	for (OrderEntryKind kind = 0; kind < ENTRY_KINDS; kind++)
		place_all(&(Tree){board, kind, DT_NOBEGIN, order_tree_is_bulk(packed)}, 0, &entries[kind],
		          MAX_APPENDED_BYTES);
	end_scratch(caller);
}

/* The next nodes that have chunks, in order. It moves the cursor past them. */
static Rows
next_nodes(const Board *board, OrderEntryKind kind, int64 *cursor)
{
	Rows rows = query_fresh(
		"SELECT DISTINCT node FROM (SELECT node FROM ranking._order_chunk"
		"                           WHERE board_id = $1 AND kind = $2 AND node >= $3"
		"                           ORDER BY node LIMIT $4) chunks ORDER BY node",
		ARG_INT32(board->id), ARG_INT32(kind), ARG_INT64(*cursor), ARG_INT32(SCANNED_CHUNKS));

	if (rows.count > 0)
		*cursor = rows_int32(rows, rows.count - 1, 0) + 1;
	return rows;
}

static void
visit_entries(const OrderView *view, OrderEntryKind kind, Unpacker from, EntryVisitor visit,
              void *context)
{
	OrderEntry entry;

	while (entries_next(&from, &entry))
		if (entry.kind == kind && !entry.is_removal && entry.kept_from >= view->horizon)
			visit(context, &entry);
}

bool
order_tree_scan(const OrderView *view, OrderEntryKind kind, int64 *cursor, EntryVisitor visit,
                void *context)
{
	MemoryContext caller = begin_scratch();
	int64 first = *cursor;
	bool has_nodes = next_nodes(view->board, kind, cursor).count > 0;
	Rows rows = query_fresh("SELECT entries FROM ranking._order_chunk"
	                        " WHERE board_id = $1 AND kind = $2 AND node >= $3 AND node < $4",
	                        ARG_INT32(view->board->id), ARG_INT32(kind), ARG_INT64(first),
	                        ARG_INT64(*cursor));

	if (first == 0)
		visit_entries(view, kind, entries_open(view->journaled), visit, context);
	for (int64 i = 0; i < rows.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		visit_entries(view, kind, open_column(rows, i, 0), visit, context);
		MemoryContextReset(CurrentMemoryContext);
	}
	rows_free(rows);
	end_scratch(caller);
	return has_nodes;
}

bool
order_tree_needs_purge(const Board *board, OrderEntryKind kind, TimestampTz before)
{
	Rows rows = query_fresh(
		"SELECT min(oldest) < $3 OR 4 * sum(removals) > sum(entries) OR bool_or(is_crowded)"
		"  FROM (SELECT min(oldest), sum(removals), sum(octet_length(checks) / $4),"
		"               count(*) >= $5 AND sum(octet_length(entries)) <= $6"
		"        FROM ranking._order_chunk WHERE board_id = $1 AND kind = $2 GROUP BY node)"
		"       nodes (oldest, removals, entries, is_crowded)",
		ARG_INT32(board->id), ARG_INT32(kind), ARG_TIME(before), ARG_INT32(CHECK_BYTES),
		ARG_INT32(2 * CROWDED_CHUNKS), ARG_INT32(MAX_NODE_BYTES));

	return rows_bool(rows, 0, 0);
}

static bool
has_chunks_below(const Tree *tree, int32 node)
{
	int32 first = node, last = node;

	for (int depth = depth_of(node); depth < MAX_DEPTH; depth++)
	{
		first = first * FAN_OUT + 1;
		last = last * FAN_OUT + FAN_OUT;

		Rows rows = query_fresh(
			"SELECT FROM ranking._order_chunk"
			" WHERE board_id = $1 AND kind = $2 AND node BETWEEN $3 AND $4 LIMIT 1",
			ARG_INT32(tree->board->id), ARG_INT32(tree->kind), ARG_INT32(first), ARG_INT32(last));

		if (rows.count > 0)
			return true;
	}
	return false;
}

/* A replay that reaches back past what has expired could not undo it, and must know. */
static void
note_expired_changes(const Tree *tree)
{
	query_fresh("INSERT INTO ranking._order_purge AS p SELECT $1, $3"
	            " WHERE EXISTS (SELECT FROM ranking._order_chunk"
	            "               WHERE board_id = $1 AND kind = $2 AND oldest < $3)"
	            " ON CONFLICT (board_id) DO UPDATE SET horizon = greatest(p.horizon, $3)",
	            ARG_INT32(tree->board->id), ARG_INT32(tree->kind), ARG_TIME(tree->horizon));
}

bool
order_tree_purge(const OrderView *view, OrderEntryKind kind, int64 *cursor)
{
	Tree tree = {view->board, kind, view->horizon};

	if (*cursor == 0 && (kind == ENTRY_REVERSAL || kind == ENTRY_ROW))
		note_expired_changes(&tree);

	Rows nodes = next_nodes(view->board, kind, cursor);

	for (int64 i = 0; i < nodes.count; i++)
	{
		int32 node = rows_int32(nodes, i, 0);
		NodeSize size = node_size(&tree, node);

		if (size.bytes > MAX_NODE_BYTES)
			query_fresh("DELETE FROM ranking._order_chunk"
			            " WHERE board_id = $1 AND kind = $2 AND node = $3 AND newest < $4",
			            ARG_INT32(view->board->id), ARG_INT32(kind), ARG_INT32(node),
			            ARG_TIME(view->horizon));
		else if (has_chunks_below(&tree, node))
		{
			/* Its children may have had no chunks before, and so may not be among these nodes. */
			merge_node(&tree, node, 0);
			*cursor = Min(*cursor, node * FAN_OUT + 1);
		}
		else if (size.has_waste || size.chunks >= CROWDED_CHUNKS)
			merge_node(&tree, node, MAX_APPENDED_BYTES);
	}
	return nodes.count > 0;
}

TimestampTz
order_replay_load(const Board *board)
{
	Rows rows = query_fresh("SELECT since FROM ranking._order_replay WHERE board_id = $1",
	                        ARG_INT32(board->id));

	return rows.count > 0 ? rows_time(rows, 0, 0) : DT_NOEND;
}

void
order_replay_end(const Board *board)
{
	query_fresh("DELETE FROM ranking._order_replay WHERE board_id = $1", ARG_INT32(board->id));
}
