/* Runs a scan of ranking.live: each of its rankings in turn, by place or by item. */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/base/items.h"
#include "extension/read/cursor.h"
#include "extension/read/live.h"

typedef struct LiveScan
{
	ExprState *conditions[CONDITION_COUNT];
	List *audiences;          /* of ExprState */
	ExprState *target_filter; /* the clauses on board and period alone */
	int first_page;
	ReadCounts usage;

	/* Set anew by each rescan. */
	MemoryContext context;
	bool started;
	List *targets; /* those not yet begun */
	RankingQuestion lookup;
	int64 last_place;
	int64 last_rank;

	/* Set anew for each target. */
	MemoryContext target_context;
	const LiveTarget *target;
	RankingCursor *cursor;
	RankingAnswer found;
	int64 position;
} LiveScan;

static List *
clauses_on_target(const ForeignScan *plan)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach (cell, plan->scan.plan.qual)
	{
		Node *clause = lfirst(cell);
		Bitmapset *others = NULL;

		pull_varattnos(clause, plan->scan.scanrelid, &others);
		others = bms_del_member(others, LIVE_BOARD - FirstLowInvalidHeapAttributeNumber);
		others = bms_del_member(others, LIVE_PERIOD - FirstLowInvalidHeapAttributeNumber);
		if (bms_is_empty(others) && !contain_volatile_functions(clause) &&
		    !contain_subplans(clause))
			clauses = lappend(clauses, clause);
	}
	return clauses;
}

static void
begin_scan(ForeignScanState *node, int flags)
{
	const ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	LiveScan *scan = palloc0(sizeof(LiveScan));

	for (int i = 0; i < CONDITION_COUNT; i++)
		scan->conditions[i] = ExecInitExpr(list_nth(plan->fdw_exprs, i), &node->ss.ps);
	scan->audiences =
		ExecInitExprList(list_copy_tail(plan->fdw_exprs, CONDITION_COUNT), &node->ss.ps);
	if (!scan->conditions[CONDITION_BOARD] || !scan->conditions[CONDITION_PERIOD])
		scan->target_filter = ExecInitQual(clauses_on_target(plan), &node->ss.ps);
	scan->first_page = list_nth_int(plan->fdw_private, OPTION_ROWS);
	scan->lookup.kind = list_nth_int(plan->fdw_private, OPTION_QUESTION_KIND);
	scan->context =
		AllocSetContextCreate(CurrentMemoryContext, "ranking scan", ALLOCSET_SMALL_SIZES);
	scan->target_context =
		AllocSetContextCreate(CurrentMemoryContext, "ranking target", ALLOCSET_DEFAULT_SIZES);
	node->fdw_state = scan;
}

static int64
evaluate_bound(ExprState *bound, ExprContext *context)
{
	bool isnull;

	if (bound == NULL)
		return CURSOR_ALL;

	Datum value = ExecEvalExpr(bound, context, &isnull);
	int64 last = isnull ? 0 : live_integer(value, getBaseType(exprType((Node *) bound->expr)));

	return Max(0, Min(last, CURSOR_ALL));
}

/* An item that an array names twice is still one row. */
static void
take_distinct_items(RankingQuestion *lookup, ArrayType *array)
{
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	Text *items = palloc(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) * sizeof(Text));
	Oid type = getBaseType(ARR_ELEMTYPE(array));
	ItemTable distinct;
	Datum element;
	bool isnull;

	items_init(&distinct, 0);
	while (array_iterate(elements, &element, &isnull))
	{
		Text item = isnull ? (Text){0} : live_item(element, type);

		if (!isnull && item.length <= MAX_ITEM_BYTES)
			items[items_number(&distinct, item)] = item;
	}
	lookup->items = items;
	lookup->count = distinct.count;
}

static void
evaluate_items(RankingQuestion *lookup, ExprState *condition, ExprContext *context)
{
	Oid type = getBaseType(exprType((Node *) condition->expr));
	bool isnull;
	Datum value = ExecEvalExpr(condition, context, &isnull);

	lookup->count = 0;
	if (isnull)
		return;
	if (type_is_array(type))
	{
		take_distinct_items(lookup, DatumGetArrayTypeP(value));
		return;
	}

	Text *item = palloc(sizeof(Text));

	*item = live_item(value, type);
	lookup->items = item;
	lookup->count = 1;
}

static void
start(LiveScan *scan, ExprContext *context)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	ExprState **conditions = scan->conditions;

	scan->started = true;
	scan->targets = live_targets(conditions[CONDITION_BOARD], scan->audiences,
	                             conditions[CONDITION_PERIOD], context);
	scan->last_place = evaluate_bound(conditions[CONDITION_LAST_PLACE], context);
	scan->last_rank = evaluate_bound(conditions[CONDITION_LAST_RANK], context);
	if (conditions[CONDITION_ITEMS])
		evaluate_items(&scan->lookup, conditions[CONDITION_ITEMS], context);
	MemoryContextSwitchTo(caller);
}

static void
store_row(TupleTableSlot *slot, const LiveTarget *target, const Entry *entry)
{
	ExecClearTuple(slot);
	live_fill(target, entry, slot->tts_values, slot->tts_isnull);
	ExecStoreVirtualTuple(slot);
}

static void
open_target(LiveScan *scan, const LiveTarget *target)
{
	MemoryContextReset(scan->target_context);

	MemoryContext caller = MemoryContextSwitchTo(scan->target_context);

	scan->target = target;
	if (scan->conditions[CONDITION_ITEMS])
	{
		scan->found = ranking_ask(&target->ranking, scan->lookup);
		scan->position = 0;
		usage_add(&scan->usage, &scan->found);
	}
	else
	{
		/* One row past the bound shows that it has been passed. */
		int64 enough = Min(scan->last_place, scan->last_rank) + 1;

		scan->cursor = cursor_open(&target->ranking, Min(scan->first_page, enough), &scan->usage);
	}
	MemoryContextSwitchTo(caller);
}

static bool
next_target(LiveScan *scan, ExprContext *context, TupleTableSlot *slot)
{
	scan->target = NULL;
	while (scan->targets != NIL && scan->target == NULL)
	{
		const LiveTarget *target = linitial(scan->targets);

		scan->targets = list_delete_first(scan->targets);
		store_row(slot, target, NULL);
		context->ecxt_scantuple = slot;
		if (ExecQual(scan->target_filter, context))
			open_target(scan, target);
	}
	return scan->target != NULL;
}

static const Entry *
next_entry(LiveScan *scan)
{
	if (scan->target == NULL)
		return NULL;
	if (!scan->conditions[CONDITION_ITEMS])
	{
		const Entry *entry = cursor_next(scan->cursor);

		return entry && entry->place <= scan->last_place && entry->rank <= scan->last_rank ? entry
		                                                                                   : NULL;
	}
	while (scan->position < scan->found.count)
		if (scan->found.entries[scan->position++].rank != 0)
			return &scan->found.entries[scan->position - 1];
	return NULL;
}

static TupleTableSlot *
iterate_scan(ForeignScanState *node)
{
	LiveScan *scan = node->fdw_state;
	ExprContext *context = node->ss.ps.ps_ExprContext;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
	const Entry *entry;

	if (!scan->started)
		start(scan, context);
	while ((entry = next_entry(scan)) == NULL)
		if (!next_target(scan, context, slot))
			return ExecClearTuple(slot);
	store_row(slot, scan->target, entry);
	return slot;
}

/* This also serves to end a scan, because the executor frees the scan's memory. */
static void
rewind_scan(ForeignScanState *node)
{
	LiveScan *scan = node->fdw_state;

	scan->started = false;
	scan->target = NULL;
	MemoryContextReset(scan->context);
}

static void
explain_scan(ForeignScanState *node, ExplainState *explain)
{
	const LiveScan *scan = node->fdw_state;
	bool bounded = scan->conditions[CONDITION_LAST_PLACE] || scan->conditions[CONDITION_LAST_RANK];

	ExplainPropertyText("Reads",
	                    scan->conditions[CONDITION_ITEMS] ? "by item"
	                    : bounded                         ? "by place, as far as the bound"
	                    : scan->first_page == CURSOR_ALL  ? "everything at once"
	                                                      : "by place, in growing chunks",
	                    explain);
	live_explain_usage(&scan->usage, explain);
}

void
live_scan_routines(FdwRoutine *routines)
{
	routines->BeginForeignScan = begin_scan;
	routines->IterateForeignScan = iterate_scan;
	routines->ReScanForeignScan = rewind_scan;
	routines->EndForeignScan = rewind_scan;
	routines->ExplainForeignScan = explain_scan;
}
