/* Scans ranking._totals: unpacks stored windows, one at a time, into rows. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "common/storage/boards.h"
#include "common/storage/query.h"
#include "common/storage/tree.h"
#include "extension/numerics.h"
#include "extension/overflow.h"
#include "extension/totals/totals_scan.h"

typedef struct TotalsScan
{
	ExprState *audience_name;
	List *values; /* an ExprState for each of the plan's other fdw_exprs */
	uint32 used_columns;
	bool started;

	/* What to read, known once the scan has started. */
	MemoryContext start_context;
	int64 *windows;
	int64 windows_left;
	ItemTable *items;        /* NULL for all */
	const RankingList *list; /* the one that the audience column names, if any */
	Datum audience_column;

	/* The window being returned. */
	MemoryContext window_context;
	int64 window_id;
	ItemTable totals;
	uint32 rows_left;
} TotalsScan;

void
totals_begin_scan(ForeignScanState *node, int flags)
{
	TotalsScan *scan = palloc0(sizeof(TotalsScan));
	ForeignScan *plan = castNode(ForeignScan, node->ss.ps.plan);

	scan->audience_name = ExecInitExpr(linitial(plan->fdw_exprs), &node->ss.ps);
	scan->values = ExecInitExprList(list_copy_tail(plan->fdw_exprs, 1), &node->ss.ps);
	scan->used_columns = linitial_int(plan->fdw_private);
	scan->start_context =
		AllocSetContextCreate(CurrentMemoryContext, "ranking lookups", ALLOCSET_DEFAULT_SIZES);
	scan->window_context =
		AllocSetContextCreate(CurrentMemoryContext, "ranking totals", ALLOCSET_DEFAULT_SIZES);
	node->fdw_state = scan;
}

static void
want_item(ItemTable *items, Datum value)
{
	Text item = text_from_datum(value);

	if (item.length <= MAX_ITEM_BYTES)
		items_number(items, item);
}

/* The items go into a hash table, because an array may name one twice. */
static ItemTable *
wanted_items(ExprState *expression, ExprContext *context)
{
	ItemTable *items = palloc(sizeof(ItemTable));
	bool isnull;
	Datum value = ExecEvalExpr(expression, context, &isnull);

	items_init(items, 0);
	if (isnull)
		return items;

	if (OidIsValid(get_base_element_type(exprType((Node *) expression->expr))))
	{
		ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);

		while (array_iterate(elements, &value, &isnull))
			if (!isnull)
				want_item(items, value);
	}
	else
		want_item(items, value);
	return items;
}

static void
want_every_window(TotalsScan *scan)
{
	QueryScope scope = query_begin();

	scan->windows = tree_window_ids(&scan->windows_left);
	query_end(scope);
}

static void
want_window(TotalsScan *scan, ExprState *expression, ExprContext *context)
{
	bool isnull;

	scan->window_id = DatumGetInt64(ExecEvalExpr(expression, context, &isnull));
	scan->windows = &scan->window_id;
	scan->windows_left = isnull ? 0 : 1;
}

static void
want_audience(TotalsScan *scan, ExprContext *context)
{
	bool isnull = false;
	Datum value = scan->audience_name ? ExecEvalExpr(scan->audience_name, context, &isnull) : 0;
	const char *name = scan->audience_name && !isnull ? TextDatumGetCString(value) : "";

	scan->list = name[0] != '\0' ? list_named(name) : NULL;
	scan->audience_column = CStringGetTextDatum(name);
	if (isnull)
		scan->windows_left = 0;
}

static void
start_scan(TotalsScan *scan, ExprContext *context)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->start_context);

	MemoryContextReset(scan->start_context);
	if (scan->values == NIL)
		want_every_window(scan);
	else
		want_window(scan, linitial(scan->values), context);
	if (list_length(scan->values) > 1)
		scan->items = wanted_items(lsecond(scan->values), context);
	want_audience(scan, context);
	scan->rows_left = 0;
	scan->started = true;
	MemoryContextSwitchTo(caller);
}

static void
read_next_window(TotalsScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->window_context);
	const Audience *audience = scan->list != NULL ? scan->list->audience : NULL;
	QueryScope scope;

	MemoryContextReset(scan->window_context);
	scan->window_id = scan->windows[--scan->windows_left];
	totals_init(&scan->totals);

	scope = query_begin();
	if (audience != NULL && scan->list->board->overflow_day_count > 0)
	{
		TimestampTz start = tree_window_start(scan->window_id);

		warn_of_overflow(scan->list, start, start + 1);
	}
	if (scan->items == NULL)
		tree_totals(scan->window_id, audience, &scan->totals);
	else
		for (uint32 number = 0; number < scan->items->count; number++)
			tree_item_totals(scan->window_id, audience, items_text(scan->items, number),
			                 &scan->totals);
	query_end(scope);

	scan->rows_left = scan->totals.count;
	MemoryContextSwitchTo(caller);
}

static bool
next_entry(TotalsScan *scan, ChunkEntry *entry)
{
	do
	{
		while (scan->rows_left == 0)
		{
			if (scan->windows_left == 0)
				return false;
			CHECK_FOR_INTERRUPTS();
			read_next_window(scan);
		}
		*entry = totals_entry(&scan->totals, --scan->rows_left);
	} while (total_is_zero(&entry->total));
	return true;
}

/* Making a numeric is slow, so those that the query does not use are left NULL. */
static void
set_millionths(const TotalsScan *scan, TupleTableSlot *slot, TotalsColumn column, int128 value)
{
	if (scan->used_columns & 1U << column)
		slot->tts_values[column - 1] = numeric_of_millionths(value);
	else
		slot->tts_isnull[column - 1] = true;
}

TupleTableSlot *
totals_iterate(ForeignScanState *node)
{
	TotalsScan *scan = node->fdw_state;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	ChunkEntry entry;

	if (!scan->started)
		start_scan(scan, node->ss.ps.ps_ExprContext);
	if (!next_entry(scan, &entry))
		return slot;

	memset(slot->tts_isnull, false, slot->tts_tupleDescriptor->natts * sizeof(bool));
	slot->tts_values[TOTALS_WINDOW_ID - 1] = Int64GetDatum(scan->window_id);
	slot->tts_values[TOTALS_ITEM - 1] = text_to_datum(entry.item);
	slot->tts_values[TOTALS_SIGNAL_ID - 1] = Int16GetDatum((int16) entry.signal);
	slot->tts_values[TOTALS_LINES - 1] = Int64GetDatum(entry.total.lines);
	set_millionths(scan, slot, TOTALS_TOTAL, entry.total.sum);

	/* The table has no further columns until the extension has been updated. */
	if (slot->tts_tupleDescriptor->natts >= TOTALS_AUDIENCE)
	{
		set_millionths(scan, slot, TOTALS_QUANTITY, entry.total.quantity);
		set_millionths(scan, slot, TOTALS_AMOUNT, entry.total.amount);
		slot->tts_values[TOTALS_UNPRICED - 1] = Int64GetDatum(entry.total.unpriced);
		slot->tts_values[TOTALS_PEOPLE - 1] = Int64GetDatum(entry.total.people);
		slot->tts_values[TOTALS_AUDIENCE - 1] = scan->audience_column;
	}
	return ExecStoreVirtualTuple(slot);
}

void
totals_rescan(ForeignScanState *node)
{
	((TotalsScan *) node->fdw_state)->started = false;
}

/* A scan holds nothing but memory, which the executor frees. */
void
totals_end_scan(ForeignScanState *node)
{
}

void
totals_explain(ForeignScanState *node, ExplainState *explain)
{
	static const char *const reads[] = {"every window", "whole windows", "chosen items"};
	TotalsScan *scan = node->fdw_state;

	ExplainPropertyText("Reads", reads[list_length(scan->values)], explain);
}
