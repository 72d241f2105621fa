/* Reads the copy of ranking.items and its log of changes, and keeps ranking._segment. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"

#include "common/storage/query.h"
#include "common/storage/segments.h"

static void
read_segments(Datum array, StoredItem *item)
{
	Datum *names;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &names, NULL,
	                  &item->segment_count);

	Text *segments = palloc(item->segment_count * sizeof(Text));

	for (int i = 0; i < item->segment_count; i++)
		segments[i] = text_from_datum(names[i]);
	item->segments = segments;
	pfree(names);
}

/* The rows hold item, hidden and segments. The last two may be null. */
static void
visit_items(Rows rows, StoredItemVisitor visit, void *context)
{
	for (int64 i = 0; i < rows.count; i++)
	{
		StoredItem item = {text_from_datum(rows_datum(rows, i, 0)), rows_bool(rows, i, 1)};

		if (!rows_null(rows, i, 2))
			read_segments(rows_datum(rows, i, 2), &item);
		CHECK_FOR_INTERRUPTS();
		visit(&item, context);
	}
}

char *
stored_items_visit_page(const Board *board, const char *after, StoredItemVisitor visit,
                        void *context)
{
	Rows rows = query_active("SELECT item, hidden, segments FROM ranking._item_copy"
	                         " WHERE board = $1 AND item > $2 AND (hidden OR segments <> '{}')"
	                         " ORDER BY item LIMIT 100000",
	                         ARG_STRING(board->name), ARG_STRING(after));

	visit_items(rows, visit, context);
	return rows.count > 0 ? rows_string(rows, rows.count - 1, 0) : NULL;
}

void
stored_items_visit_hidden(const Board *board, StoredItemVisitor visit, void *context)
{
	visit_items(query_active("SELECT item, hidden, NULL FROM ranking._item_copy"
	                         " WHERE board = $1 AND hidden",
	                         ARG_STRING(board->name)),
	            visit, context);
}

void
stored_items_visit_members(const Board *board, StoredItemVisitor visit, void *context)
{
	visit_items(query_active("SELECT item, hidden, segments FROM ranking._item_copy"
	                         " WHERE board = $1 AND cardinality(segments) > 0",
	                         ARG_STRING(board->name)),
	            visit, context);
}

bool
item_changes_take(const Board *board, StoredItemVisitor visit, void *context)
{
	Rows rows = query_fresh(
		"WITH oldest AS ("
		"    SELECT id, sum(cardinality(items)) OVER (ORDER BY id) - cardinality(items) AS before"
		"      FROM ranking._item_change WHERE board_id = $1 ORDER BY id LIMIT 1000),"
		" taken AS ("
		"    DELETE FROM ranking._item_change"
		"     WHERE board_id = $1 AND id = ANY (ARRAY(SELECT id FROM oldest WHERE before < 10000))"
		"    RETURNING items)"
		" SELECT changed.item, i.hidden, i.segments"
		"   FROM taken, unnest(taken.items) changed (item) LEFT JOIN LATERAL ("
		"        SELECT hidden, segments FROM ranking._item_copy"
		"         WHERE board = $2 AND item = changed.item LIMIT 1) i ON true",
		ARG_INT32(board->id), ARG_STRING(board->name));

	visit_items(rows, visit, context);
	return rows.count > 0;
}

int64
item_changes_oldest(const Board *board)
{
	Rows rows = query_fresh("SELECT min(id) FROM ranking._item_change WHERE board_id = $1",
	                        ARG_INT32(board->id));

	return rows_null(rows, 0, 0) ? NO_ROW : rows_int64(rows, 0, 0);
}

int64
item_changes_newest(const Board *board)
{
	Rows rows = query_active("SELECT max(id) FROM ranking._item_change WHERE board_id = $1",
	                         ARG_INT32(board->id));

	return rows_int64(rows, 0, 0);
}

void
segments_visit(const Board *board, SegmentVisitor visit, void *context)
{
	Rows rows =
		query_active("SELECT name FROM ranking._segment WHERE board_id = $1", ARG_INT32(board->id));

	for (int64 i = 0; i < rows.count; i++)
		visit(text_from_datum(rows_datum(rows, i, 0)), context);
}

bool
segments_contain(const Board *board, Text segment)
{
	Rows rows = query_active("SELECT FROM ranking._segment WHERE board_id = $1 AND name = $2",
	                         ARG_INT32(board->id), ARG_TEXT(segment));

	return rows.count > 0;
}

void
segments_add(const Board *board, Text segment)
{
	query_fresh("INSERT INTO ranking._segment (board_id, name) VALUES ($1, $2)",
	            ARG_INT32(board->id), ARG_TEXT(segment));
}

void
segments_remove(const Board *board, Text segment)
{
	query_fresh("DELETE FROM ranking._segment WHERE board_id = $1 AND name = $2",
	            ARG_INT32(board->id), ARG_TEXT(segment));
}
