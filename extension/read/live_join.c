/* Runs the batched join: gathers outer rows, asks for all their items, and returns the matches. */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "extension/read/live.h"

typedef struct LiveJoin
{
	CustomScanState node;
	PlanState *outer;
	TupleTableSlot *outer_row;
	ExprState *conditions[CONDITION_ITEMS + 1];
	Oid item_type;
	bool place_only_sorts;
	ReadCounts usage;

	/* Set anew by each rescan. */
	MemoryContext context;
	const LiveTarget *target;
	int64 batches;
	bool outer_ended;

	/* Set anew for each batch. */
	MemoryContext batch_context;
	MinimalTuple *rows;
	RankingQuestion question;
	RankingAnswer found;
	int64 position;
} LiveJoin;

static void
begin_join(CustomScanState *node, EState *state, int flags)
{
	LiveJoin *join = (LiveJoin *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;

	join->outer = ExecInitNode(linitial(plan->custom_plans), state, flags);
	join->outer_row =
		ExecInitExtraTupleSlot(state, ExecGetResultType(join->outer), &TTSOpsMinimalTuple);
	node->custom_ps = list_make1(join->outer);
	for (int i = 0; i <= CONDITION_ITEMS; i++)
		join->conditions[i] = ExecInitExpr(list_nth(plan->custom_exprs, i), &node->ss.ps);
	join->item_type = getBaseType(exprType(list_nth(plan->custom_exprs, CONDITION_ITEMS)));
	join->question.kind = list_nth_int(plan->custom_private, OPTION_QUESTION_KIND);
	join->question.best = list_nth_int(plan->custom_private, OPTION_ROWS);
	join->place_only_sorts = list_nth_int(plan->custom_private, OPTION_PLACE_ONLY_SORTS);
	join->context =
		AllocSetContextCreate(CurrentMemoryContext, "ranking join", ALLOCSET_SMALL_SIZES);
	join->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "ranking batch", ALLOCSET_DEFAULT_SIZES);
}

/*
 * Stores the joined row in the scan slot. It switches to the per-tuple memory context, and returns
 * the previous one.
 */
static MemoryContext
store_row(LiveJoin *join, TupleTableSlot *outer, const Entry *entry)
{
	ExprContext *context = join->node.ss.ps.ps_ExprContext;
	TupleTableSlot *slot = join->node.ss.ss_ScanTupleSlot;
	int width = outer->tts_tupleDescriptor->natts;

	ExecClearTuple(slot);
	ResetExprContext(context);
	slot_getallattrs(outer);
	memcpy(slot->tts_values, outer->tts_values, width * sizeof(Datum));
	memcpy(slot->tts_isnull, outer->tts_isnull, width * sizeof(bool));

	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

	live_fill(join->target, entry, slot->tts_values + width, slot->tts_isnull + width);
	context->ecxt_scantuple = ExecStoreVirtualTuple(slot);
	return caller;
}

static void
add_to_batch(LiveJoin *join, TupleTableSlot *outer, Text *items)
{
	MemoryContext caller = store_row(join, outer, NULL);
	bool isnull;
	Datum item =
		ExecEvalExpr(join->conditions[CONDITION_ITEMS], join->node.ss.ps.ps_ExprContext, &isnull);

	MemoryContextSwitchTo(join->batch_context);
	if (!isnull)
	{
		items[join->question.count] = live_item(item, join->item_type);
		join->rows[join->question.count++] = ExecCopySlotMinimalTuple(outer);
	}
	MemoryContextSwitchTo(caller);
}

/* A batch also ends at work_mem, so that wide rows can't use too much memory. */
static bool
batch_is_full(const LiveJoin *join)
{
	return join->question.count == JOIN_BATCH_ROWS ||
	       (join->question.count > 0 &&
	        MemoryContextMemAllocated(join->batch_context, false) > (Size) work_mem * 1024);
}

static int
compare_entries(const void *first, const void *second)
{
	const Entry *a = *(const Entry *const *) first;
	const Entry *b = *(const Entry *const *) second;

	return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
	                          : text_compare(b->item, a->item);
}

/*
 * Numbers the ranked entries 1, 2, 3 in their true order. These are not their places in the whole
 * ranking.
 */
static void
place_among_themselves(const RankingAnswer *found)
{
	Entry **ranked = palloc(found->count * sizeof(Entry *));
	int count = 0;
	int64 place = 0;

	for (int64 i = 0; i < found->count; i++)
		if (found->entries[i].rank != 0)
			ranked[count++] = &found->entries[i];
	qsort(ranked, count, sizeof(Entry *), compare_entries);
	for (int i = 0; i < count; i++)
	{
		place += i == 0 || compare_entries(&ranked[i - 1], &ranked[i]) != 0;
		ranked[i]->place = place;
	}
}

/*
 * Finding places is most of Redis's work when many scores are tied. If this is the only batch and
 * places are only sorted by, the order of the rows is enough.
 */
static void
look_up_batch(LiveJoin *join)
{
	MemoryContext caller = MemoryContextSwitchTo(join->batch_context);
	bool needs_only_order = join->batches++ == 0 && join->outer_ended && join->place_only_sorts;
	RankingQuestion question = join->question;

	if (needs_only_order)
		question.kind = ASK_RANKS;
	join->found = ranking_ask(&join->target->ranking, question);
	usage_add(&join->usage, &join->found);
	if (needs_only_order)
		place_among_themselves(&join->found);
	MemoryContextSwitchTo(caller);
}

static void
read_batch(LiveJoin *join)
{
	ExecClearTuple(join->outer_row);
	MemoryContextReset(join->batch_context);

	Text *items = MemoryContextAlloc(join->batch_context, JOIN_BATCH_ROWS * sizeof(Text));

	join->rows = MemoryContextAlloc(join->batch_context, JOIN_BATCH_ROWS * sizeof(MinimalTuple));
	join->question.items = items;
	join->question.count = join->found.count = join->position = 0;
	while (!join->outer_ended && !batch_is_full(join))
	{
		TupleTableSlot *outer = ExecProcNode(join->outer);

		join->outer_ended = TupIsNull(outer);
		if (!join->outer_ended)
			add_to_batch(join, outer, items);
	}
	if (join->question.count > 0)
		look_up_batch(join);
}

static void
find_target(LiveJoin *join)
{
	MemoryContext caller = MemoryContextSwitchTo(join->context);
	List *targets =
		live_targets(join->conditions[CONDITION_BOARD], NIL, join->conditions[CONDITION_PERIOD],
	                 join->node.ss.ps.ps_ExprContext);

	join->target = targets != NIL ? linitial(targets) : NULL;
	join->batches = 0;
	join->outer_ended = targets == NIL;
	MemoryContextSwitchTo(caller);
}

static bool
next_match(LiveJoin *join)
{
	while (join->position < join->found.count)
	{
		const Entry *entry = &join->found.entries[join->position];
		MinimalTuple row = join->rows[join->position++];

		if (entry->rank == 0)
			continue;
		MemoryContextSwitchTo(
			store_row(join, ExecStoreMinimalTuple(row, join->outer_row, false), entry));
		if (ExecQual(join->node.ss.ps.qual, join->node.ss.ps.ps_ExprContext))
			return true;
		InstrCountFiltered1(join, 1);
	}
	return false;
}

static TupleTableSlot *
run_join(CustomScanState *node)
{
	LiveJoin *join = (LiveJoin *) node;

	if (join->target == NULL)
		find_target(join);
	while (!next_match(join))
	{
		if (join->outer_ended)
			return NULL;
		CHECK_FOR_INTERRUPTS();
		read_batch(join);
	}
	return node->ss.ps.ps_ProjInfo ? ExecProject(node->ss.ps.ps_ProjInfo)
	                               : node->ss.ss_ScanTupleSlot;
}

static void
rewind_join(CustomScanState *node)
{
	LiveJoin *join = (LiveJoin *) node;

	join->target = NULL;
	join->found.count = 0;
	MemoryContextReset(join->context);

	/* A child whose parameters have changed rewinds itself when it is next run. */
	if (node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(join->outer, node->ss.ps.chgParam);
	if (join->outer->chgParam == NULL)
		ExecReScan(join->outer);
}

static void
end_join(CustomScanState *node)
{
	ExecEndNode(((LiveJoin *) node)->outer);
}

static void
explain_join(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const LiveJoin *join = (LiveJoin *) node;

	if (join->question.best > 0)
		ExplainPropertyInteger("Best Rows Ranked", NULL, join->question.best, explain);
	live_explain_usage(&join->usage, explain);
}

static const CustomExecMethods methods = {
	.CustomName = JOIN_NAME,
	.BeginCustomScan = begin_join,
	.ExecCustomScan = run_join,
	.EndCustomScan = end_join,
	.ReScanCustomScan = rewind_join,
	.ExplainCustomScan = explain_join,
};

Node *
live_join_create_state(CustomScan *plan)
{
	LiveJoin *join = palloc0(sizeof(LiveJoin));

	NodeSetTag(join, T_CustomScanState);
	join->node.methods = &methods;
	return (Node *) join;
}
