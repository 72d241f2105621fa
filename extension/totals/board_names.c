/*
 * The foreign table ranking._board_names, from which the metrics take their board column. It has a
 * row for each board, and one for each audience of a board that the query names.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "common/scoring/audience.h"
#include "common/storage/attributes.h"
#include "extension/named_audiences.h"

#define ASSUMED_BOARDS 3
#define SCAN_COST 1.0

typedef enum NameColumn
{
	NAME_NAME = 1,
	NAME_BOARD_ID,
	NAME_AUDIENCE
} NameColumn;

typedef struct NameScan
{
	List *expressions;
	List *boards; /* of BoardName; read once, for all rescans */

	MemoryContext context; /* for the rest, which each rescan sets anew */
	bool started;
	List *audiences; /* of strings */
	int next;        /* among the boards, and then the audiences */
} NameScan;

static void
estimate_size(PlannerInfo *root, RelOptInfo *table, Oid relation)
{
	table->tuples = ASSUMED_BOARDS;
	table->rows = table->baserestrictinfo != NIL ? 1 : ASSUMED_BOARDS;
}

static void
add_paths(PlannerInfo *root, RelOptInfo *table, Oid relation)
{
	Relids suppliers = named_audiences_suppliers(root, table, NAME_NAME);

	planning_add_path(
		root, table,
		(PathSpec){.rows = table->rows, .run = SCAN_COST, .is_last_resort = suppliers != NULL});
	if (suppliers != NULL)
		planning_add_path(root, table, (PathSpec){.rows = 1, .run = SCAN_COST, .outer = suppliers});
}

static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *table, Oid relation, ForeignPath *path, List *targets,
          List *clauses, Plan *outer_plan)
{
	return make_foreignscan(targets, extract_actual_clauses(clauses, false), table->relid,
	                        named_audiences_in(root, table, NAME_NAME, clauses), NIL, NIL, NIL,
	                        outer_plan);
}

static void
begin_scan(ForeignScanState *node, int flags)
{
	NameScan *scan = palloc(sizeof(NameScan));

	*scan = (NameScan){
		.expressions =
			ExecInitExprList(castNode(ForeignScan, node->ss.ps.plan)->fdw_exprs, &node->ss.ps),
		.boards = board_names_load(),
		.context =
			AllocSetContextCreate(CurrentMemoryContext, "ranking names", ALLOCSET_SMALL_SIZES),
	};
	node->fdw_state = scan;
}

static TupleTableSlot *
store_row(TupleTableSlot *slot, const char *name, int32 board_id, const char *audience)
{
	memset(slot->tts_isnull, false, NAME_AUDIENCE * sizeof(bool));
	slot->tts_values[NAME_NAME - 1] = CStringGetTextDatum(name);
	slot->tts_values[NAME_BOARD_ID - 1] = Int32GetDatum(board_id);
	slot->tts_values[NAME_AUDIENCE - 1] = CStringGetTextDatum(audience);
	return ExecStoreVirtualTuple(slot);
}

/* Returns 0 if there is no such board, as a name that is no board's has no metrics. */
static int32
board_of_audience(const NameScan *scan, const char *name)
{
	const char *before = name_before_audience(name);
	ListCell *cell;

	foreach (cell, scan->boards)
		if (strcmp(((BoardName *) lfirst(cell))->name, before) == 0)
			return ((BoardName *) lfirst(cell))->id;
	return 0;
}

static TupleTableSlot *
iterate(ForeignScanState *node)
{
	NameScan *scan = node->fdw_state;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);

	if (!scan->started)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->context);

		scan->audiences = named_audiences_evaluate(scan->expressions, node->ss.ps.ps_ExprContext);
		scan->next = 0;
		scan->started = true;
		MemoryContextSwitchTo(caller);
	}

	int position = scan->next++;

	if (position < list_length(scan->boards))
	{
		const BoardName *board = list_nth(scan->boards, position);

		return store_row(slot, board->name, board->id, "");
	}
	position -= list_length(scan->boards);
	if (position >= list_length(scan->audiences))
		return slot;

	const char *name = list_nth(scan->audiences, position);

	return store_row(slot, name, board_of_audience(scan, name), name);
}

/* This also serves to end a scan, because the executor frees the scan's memory. */
static void
rewind_scan(ForeignScanState *node)
{
	NameScan *scan = node->fdw_state;

	scan->started = false;
	MemoryContextReset(scan->context);
}

PG_FUNCTION_INFO_V1(ranking_board_names_handler);

Datum
ranking_board_names_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	routine->GetForeignRelSize = estimate_size;
	routine->GetForeignPaths = add_paths;
	routine->GetForeignPlan = make_plan;
	routine->BeginForeignScan = begin_scan;
	routine->IterateForeignScan = iterate;
	routine->ReScanForeignScan = rewind_scan;
	routine->EndForeignScan = rewind_scan;
	PG_RETURN_POINTER(routine);
}
