/* Finds, reads and appends the chunks of a stored window. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"

#include "common/storage/query.h"
#include "common/storage/tree.h"

int
tree_depth(int32 node)
{
	int depth = 0;

	for (; node != TREE_ROOT; node = (node - 1) / TREE_FANOUT)
		depth++;
	return depth;
}

/* This uses the hash's high bits, because the item table uses its low bits. */
int32
tree_child(int32 node, int depth, uint64 hash)
{
	return node * TREE_FANOUT + 1 + (int32) (hash << (4 * depth) >> 60);
}

int64
tree_find(const Board *board, Window window)
{
	Rows rows = query_active(
		"SELECT id FROM ranking._window WHERE board_id = $1 AND period = $2 AND start = $3",
		ARG_INT32(board->id), ARG_STRING(period_name(window.period)), ARG_TIME(window.start));
	int64 id = rows.count > 0 ? rows_int64(rows, 0, 0) : 0;

	rows_free(rows);
	return id;
}

TimestampTz
tree_window_start(int64 window_id)
{
	Rows rows =
		query_active("SELECT start FROM ranking._window WHERE id = $1", ARG_INT64(window_id));

	return rows.count > 0 ? rows_time(rows, 0, 0) : DT_NOBEGIN;
}

int64 *
tree_window_ids(int64 *count)
{
	Rows rows = query_active("SELECT id FROM ranking._window");
	int64 *ids = palloc(rows.count * sizeof(int64));

	for (int64 i = 0; i < rows.count; i++)
		ids[i] = rows_int64(rows, i, 0);
	*count = rows.count;
	rows_free(rows);
	return ids;
}

void
tree_append(const Board *board, const Window *windows, int count, Text chunk, bool recorded,
            int64 sequence)
{
	Datum entries = bytes_to_datum(chunk);

	for (int i = 0; i < count; i++)
		query_fresh(
			"WITH stored AS ("
			"    INSERT INTO ranking._window AS w (board_id, period, start, day, revision, recorded,"
			"                                      measured)"
			"    VALUES ($1, $2, $3, $4, $5, $6, true)"
			"    ON CONFLICT (board_id, period, start) DO UPDATE"
			"    SET revision = $5, settled = false, recorded = w.recorded OR $6"
			"    RETURNING id)"
			" INSERT INTO ranking._chunk (window_id, node, entries) SELECT id, $7, $8 FROM stored",
			ARG_INT32(board->id), ARG_STRING(period_name(windows[i].period)),
			ARG_TIME(windows[i].start),
			ARG(DATEOID, DateADTGetDatum(window_date(board->zone, windows[i]))),
			ARG_INT64(sequence), ARG_BOOL(recorded), ARG_INT32(TREE_ROOT), ARG(BYTEAOID, entries));
	pfree(DatumGetPointer(entries));
}

void
tree_append_breakdown(const Board *board, const Window *windows, int count, Text breakdown)
{
	/* The first byte is the version. */
	if (breakdown.length <= 1)
		return;

	Datum entries = bytes_to_datum(breakdown);

	for (int i = 0; i < count; i++)
		query_fresh("INSERT INTO ranking._chunk (window_id, node, entries) SELECT -id, $4, $5"
		            "  FROM ranking._window WHERE board_id = $1 AND period = $2 AND start = $3",
		            ARG_INT32(board->id), ARG_STRING(period_name(windows[i].period)),
		            ARG_TIME(windows[i].start), ARG_INT32(TREE_ROOT), ARG(BYTEAOID, entries));
	pfree(DatumGetPointer(entries));
}

/* Large chunks are fetched from TOAST one at a time, so memory holds only one. */
static void
visit_rows(Rows rows, ChunkVisitor visit, void *context)
{
	for (int64 i = 0; i < rows.count; i++)
	{
		bytea *chunk = DatumGetByteaPCopy(rows_datum(rows, i, 0));

		CHECK_FOR_INTERRUPTS();
		visit(bytes_from_datum(PointerGetDatum(chunk)), context);
		pfree(chunk);
	}
	rows_free(rows);
}

void
tree_visit_all(int64 window_id, ChunkVisitor visit, void *context)
{
	/*
	 * The leaves are read first. They hold most of the items, in an order that is the same in every
	 * window.
	 */
	visit_rows(
		query_active("SELECT entries FROM ranking._chunk WHERE window_id = $1 ORDER BY node DESC",
	                 ARG_INT64(window_id)),
		visit, context);
}

/* Passes on the chunks of an audience. */
typedef struct AudienceFilter
{
	const Audience *audience;
	ChunkVisitor visit;
	void *context;
} AudienceFilter;

static void
audience_filter_visit(Text breakdown, void *context)
{
	const AudienceFilter *filter = context;
	BreakdownReader reader = breakdown_open(breakdown);
	BreakdownPart part;

	while (breakdown_next(&reader, &part))
		if (audience_matches(filter->audience, part.combination))
			filter->visit(part.chunk, filter->context);
}

void
tree_visit_audience(int64 window_id, const Audience *audience, ChunkVisitor visit, void *context)
{
	if (audience == NULL)
		tree_visit_all(window_id, visit, context);
	else
		tree_visit_all(breakdown_tree(window_id), audience_filter_visit,
		               &(AudienceFilter){audience, visit, context});
}

static void
add_chunk(Text chunk, void *totals)
{
	totals_add_chunk(totals, chunk);
}

void
tree_totals(int64 window_id, const Audience *audience, ItemTable *totals)
{
	tree_visit_audience(window_id, audience, add_chunk, totals);
}

typedef struct ItemSearch
{
	Text item;
	uint64 hash;
	ItemTable *totals;
} ItemSearch;

static void
add_matches(Text chunk, void *context)
{
	const ItemSearch *search = context;
	ChunkReader reader = chunk_open(chunk);
	ChunkEntry entry;

	while (chunk_next(&reader, &entry))
		if (text_equal(entry.item, search->item))
			totals_add(search->totals, &entry, search->hash);
}

void
tree_item_totals(int64 window_id, const Audience *audience, Text item, ItemTable *totals)
{
	ItemSearch search = {item, item_hash(item), totals};
	Datum path[TREE_MAX_DEPTH + 1] = {Int32GetDatum(TREE_ROOT)};

	for (int depth = 0; depth < TREE_MAX_DEPTH; depth++)
		path[depth + 1] = Int32GetDatum(tree_child(DatumGetInt32(path[depth]), depth, search.hash));

	ArrayType *nodes = construct_array(path, lengthof(path), INT4OID, 4, true, TYPALIGN_INT);
	Rows rows =
		query_active("SELECT entries FROM ranking._chunk WHERE window_id = $1 AND node = ANY ($2)",
	                 ARG_INT64(audience ? breakdown_tree(window_id) : window_id),
	                 ARG(INT4ARRAYOID, PointerGetDatum(nodes)));

	if (audience == NULL)
		visit_rows(rows, add_matches, &search);
	else
		visit_rows(rows, audience_filter_visit, &(AudienceFilter){audience, add_matches, &search});
}

List *
tree_list(int64 window_id)
{
	Rows rows =
		query_active("SELECT node, id FROM ranking._chunk WHERE window_id = $1 ORDER BY node DESC",
	                 ARG_INT64(window_id));
	List *addresses = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		ChunkAddress *address = palloc(sizeof(ChunkAddress));

		*address = (ChunkAddress){window_id, rows_int32(rows, i, 0), rows_int64(rows, i, 1)};
		addresses = lappend(addresses, address);
	}
	rows_free(rows);
	return addresses;
}

void
tree_visit(const ChunkAddress *address, ChunkVisitor visit, void *context)
{
	Rows rows = query_active(
		"SELECT entries FROM ranking._chunk WHERE window_id = $1 AND node = $2 AND id = $3",
		ARG_INT64(address->window_id), ARG_INT32(address->node), ARG_INT64(address->id));

	if (rows.count == 0)
		elog(ERROR, "chunk " INT64_FORMAT " was deleted while it was being read", address->id);
	visit_rows(rows, visit, context);
}
