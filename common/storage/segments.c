/* Reads the copy of ranking.items and its log of changes, and keeps ranking._segment. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/memutils.h"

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

/* The rows hold item, hidden, segments, groups and list_id. All but the first may be null. */
static void
visit_items(Rows rows, StoredItemVisitor visit, void *context)
{
	for (int64 i = 0; i < rows.count; i++)
	{
		StoredItem item = {text_from_datum(rows_datum(rows, i, 0)), rows_bool(rows, i, 1),
		                   .list_id = rows_int32(rows, i, 4)};

		if (!rows_null(rows, i, 2))
			read_segments(rows_datum(rows, i, 2), &item);
		if (!rows_null(rows, i, 3))
			item.groups = DatumGetJsonbP(rows_datum(rows, i, 3));
		CHECK_FOR_INTERRUPTS();
		visit(&item, context);
	}
}

/* This reads a value as the operator ->> does. */
Text
stored_item_group(const StoredItem *item, const char *key)
{
	JsonbValue value;

	if (item->groups == NULL ||
	    getKeyJsonValueFromContainer(&item->groups->root, key, (int) strlen(key), &value) == NULL)
		return (Text){0};
	if (value.type == jbvNumeric)
		return text_of(
			DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value.val.numeric))));
	if (value.type != jbvString)
		return (Text){0};
	return text_from_server(value.val.string.val, value.val.string.len);
}

char *
stored_items_visit_page(const char *name, const char *key, const char *after,
                        StoredItemVisitor visit, void *context)
{
	Rows rows =
		key == NULL
			? query_active("SELECT item, hidden, segments, NULL, 0 FROM ranking._item_copy"
	                       " WHERE board = $1 AND item > $2 AND (hidden OR segments <> '{}')"
	                       " ORDER BY item LIMIT 100000",
	                       ARG_STRING(name), ARG_STRING(after))
			: query_active("SELECT item, hidden, NULL, groups, 0 FROM ranking._item_copy"
	                       " WHERE board = $1 AND item > $2 AND groups ? $3"
	                       " ORDER BY item LIMIT 10000",
	                       ARG_STRING(name), ARG_STRING(after), ARG_STRING(key));
	char *last = rows.count > 0 ? rows_string(rows, rows.count - 1, 0) : NULL;

	visit_items(rows, visit, context);
	rows_free(rows);
	return last;
}

typedef struct LoadedGrouping
{
	Grouping grouping;
	ItemTable items;
	ItemTable groups;
	const char *key;
} LoadedGrouping;

static void
add_to_group(const StoredItem *item, void *context)
{
	LoadedGrouping *loaded = context;
	Text group = stored_item_group(item, loaded->key);

	if (group.data != NULL)
		grouping_put(&loaded->grouping, items_number(&loaded->items, item->item),
		             items_number(&loaded->groups, group));
}

Grouping *
grouping_load(const RankingList *list)
{
	if (list->group_by == NULL)
		return NULL;

	LoadedGrouping *loaded = palloc(sizeof(LoadedGrouping));
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext page = AllocSetContextCreate(caller, "ranking groups", ALLOCSET_DEFAULT_SIZES);

	loaded->grouping = (Grouping){caller, &loaded->items, &loaded->groups};
	loaded->key = list->group_by;
	items_init(&loaded->items, 0);
	items_init(&loaded->groups, 0);
	query_insist_on_indexes();
	MemoryContextSwitchTo(page);
	for (const char *after = ""; after != NULL;)
	{
		after =
			stored_items_visit_page(list->board->name, loaded->key, after, add_to_group, loaded);
		after = after != NULL ? MemoryContextStrdup(caller, after) : NULL;
		MemoryContextReset(page);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(page);
	return &loaded->grouping;
}

/* A list that is not stored has no name, and so no rows. */
static Argument
items_name(const RankingList *list)
{
	const char *name = list_of_items(list)->name;

	return ARG_STRING(name != NULL ? name : "");
}

void
stored_items_visit_hidden(const RankingList *list, StoredItemVisitor visit, void *context)
{
	visit_items(query_active("SELECT item, hidden, NULL, NULL, 0 FROM ranking._item_copy"
	                         " WHERE board = $1 AND hidden",
	                         items_name(list)),
	            visit, context);
}

void
stored_items_visit_members(const RankingList *list, StoredItemVisitor visit, void *context)
{
	visit_items(query_active("SELECT item, hidden, segments, NULL, 0 FROM ranking._item_copy"
	                         " WHERE board = $1 AND cardinality(segments) > 0",
	                         items_name(list)),
	            visit, context);
}

void
stored_items_visit_segment(const RankingList *list, Text segment, StoredItemVisitor visit,
                           void *context)
{
	visit_items(query_active("SELECT item, hidden, NULL, NULL, 0 FROM ranking._item_copy"
	                         " WHERE board = $1 AND NOT hidden AND $2 = ANY (segments)",
	                         items_name(list), ARG_TEXT(segment)),
	            visit, context);
}

void
stored_items_visit_given(const RankingList *list, Datum items, StoredItemVisitor visit,
                         void *context)
{
	query_insist_on_indexes();
	visit_items(
		query_active("SELECT item, false, ARRAY(SELECT DISTINCT unnest(segments) ORDER BY 1),"
	                 "       NULL, 0"
	                 "  FROM (SELECT item, min(n) FROM unnest($2) WITH ORDINALITY u (item, n)"
	                 "         GROUP BY item) given (item, n), LATERAL ("
	                 "       SELECT segments FROM ranking._item_copy"
	                 "        WHERE board = $1 AND item = given.item AND NOT hidden LIMIT 1) i"
	                 " ORDER BY n",
	                 items_name(list), ARG(TEXTARRAYOID, items)),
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
		"    RETURNING items, list_id,"
		"              CASE list_id WHEN 0 THEN $2"
		"              ELSE (SELECT name FROM ranking._list l WHERE l.id = list_id) END AS name)"
		" SELECT changed.item, i.hidden, i.segments, i.groups, taken.list_id"
		"   FROM taken, unnest(taken.items) changed (item) LEFT JOIN LATERAL ("
		"        SELECT hidden, segments, groups FROM ranking._item_copy"
		"         WHERE board = taken.name AND item = changed.item LIMIT 1) i ON true",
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
segments_visit(const Board *board, int32 list_id, SegmentVisitor visit, void *context)
{
	Rows rows =
		query_active("SELECT name FROM ranking._segment WHERE board_id = $1 AND list_id = $2",
	                 ARG_INT32(board->id), ARG_INT32(list_id));

	for (int64 i = 0; i < rows.count; i++)
		visit(text_from_datum(rows_datum(rows, i, 0)), context);
}

bool
segments_contain(const Board *board, int32 list_id, Text segment)
{
	Rows rows = query_active(
		"SELECT FROM ranking._segment WHERE board_id = $1 AND list_id = $2 AND name = $3",
		ARG_INT32(board->id), ARG_INT32(list_id), ARG_TEXT(segment));

	return rows.count > 0;
}

void
segments_add(const Board *board, int32 list_id, Text segment)
{
	query_fresh("INSERT INTO ranking._segment (board_id, list_id, name) VALUES ($1, $2, $3)",
	            ARG_INT32(board->id), ARG_INT32(list_id), ARG_TEXT(segment));
}

void
segments_remove(const Board *board, int32 list_id, Text segment)
{
	query_fresh("DELETE FROM ranking._segment WHERE board_id = $1 AND list_id = $2 AND name = $3",
	            ARG_INT32(board->id), ARG_INT32(list_id), ARG_TEXT(segment));
}
