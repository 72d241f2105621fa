/* Plans scans of ranking._totals, so that a query reads only the windows and items it names. */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "extension/totals/totals_scan.h"

/*
 * Chunks have no statistics, so these figures describe a window of middling size. They make a few
 * hundred lookups cost as much as reading the whole window, and make reading every window the last
 * resort.
 */
#define WINDOW_ROWS 10000.0
#define WINDOW_COST 2000.0
#define ITEM_ROWS 2.0
#define ITEM_COST 4.0
#define ITEMS_IN_ARRAY 10.0
#define ALL_WINDOWS 1000000.0

/* A condition that the scan can apply itself, and the value that it compares a column with. */
typedef struct ColumnFilter
{
	RestrictInfo *condition;
	Expr *value;
} ColumnFilter;

static bool
is_column(Expr *expression, const RelOptInfo *table, TotalsColumn column)
{
	return planning_column(table, expression) == (AttrNumber) column;
}

static bool
is_equality(Oid operator, Oid collation)
{
	Oid function = get_opcode(operator);

	return function == F_INT8EQ || (function == F_TEXTEQ && OidIsValid(collation) &&
	                                get_collation_isdeterministic(collation));
}

/* Returns the value in "column = value" or "item = ANY (value)", or NULL for any other clause. */
static Node *
compared_value(Expr *clause, const RelOptInfo *table, TotalsColumn column)
{
	if (IsA(clause, OpExpr))
	{
		OpExpr *test = (OpExpr *) clause;

		if (!is_equality(test->opno, test->inputcollid))
			return NULL;
		if (is_column(linitial(test->args), table, column))
			return lsecond(test->args);
		if (is_column(lsecond(test->args), table, column))
			return linitial(test->args);
	}
	else if (IsA(clause, ScalarArrayOpExpr) && column == TOTALS_ITEM)
	{
		ScalarArrayOpExpr *test = (ScalarArrayOpExpr *) clause;

		if (test->useOr && is_equality(test->opno, test->inputcollid) &&
		    is_column(linitial(test->args), table, column))
			return lsecond(test->args);
	}
	return NULL;
}

static ColumnFilter
find_lookup(PlannerInfo *root, const RelOptInfo *table, List *conditions, TotalsColumn column)
{
	ListCell *cell;

	foreach (cell, conditions)
	{
		RestrictInfo *condition = lfirst_node(RestrictInfo, cell);
		Node *value = compared_value(condition->clause, table, column);

		if (value != NULL && !bms_is_member((int) table->relid, pull_varnos(root, value)) &&
		    !contain_volatile_functions(value))
			return (ColumnFilter){condition, (Expr *) value};
	}
	return (ColumnFilter){NULL, NULL};
}

/*
 * Returns each set of other relations that could supply a value for the column, and the empty set.
 */
static List *
find_suppliers(PlannerInfo *root, RelOptInfo *table, TotalsColumn column)
{
	List *conditions = planning_join_clauses(root, table, (AttrNumber) column);
	List *suppliers = list_make1(NULL);
	ListCell *cell;

	foreach (cell, conditions)
	{
		RestrictInfo *condition = lfirst_node(RestrictInfo, cell);

		if (find_lookup(root, table, list_make1(condition), column).value != NULL)
			suppliers = lappend(suppliers, bms_difference(condition->clause_relids, table->relids));
	}
	return suppliers;
}

static bool
joins_on_audience(PlannerInfo *root, RelOptInfo *table)
{
	List *conditions = planning_join_clauses(root, table, TOTALS_AUDIENCE);

	return find_lookup(root, table, conditions, TOTALS_AUDIENCE).value != NULL;
}

static void
add_scan_path(PlannerInfo *root, RelOptInfo *table, Relids outer)
{
	ParamPathInfo *parameters = get_baserel_parampathinfo(root, table, outer);
	List *conditions =
		list_concat_copy(table->baserestrictinfo, parameters ? parameters->ppi_clauses : NIL);
	ColumnFilter item = find_lookup(root, table, conditions, TOTALS_ITEM);
	double rows = WINDOW_ROWS;
	Cost cost = WINDOW_COST;

	if (find_lookup(root, table, conditions, TOTALS_WINDOW_ID).value == NULL)
		cost *= ALL_WINDOWS;
	else if (item.value != NULL)
	{
		double items = IsA(item.condition->clause, OpExpr) ? 1 : ITEMS_IN_ARRAY;

		rows = items * ITEM_ROWS;
		cost = items * ITEM_COST;
	}

	bool lacks_audience = joins_on_audience(root, table) &&
	                      find_lookup(root, table, conditions, TOTALS_AUDIENCE).value == NULL;

	planning_add_path(
		root, table,
		(PathSpec){
			.rows = rows, .startup = cost, .outer = outer, .is_last_resort = lacks_audience});
}

static void
estimate_size(PlannerInfo *root, RelOptInfo *table, Oid relation)
{
	/* With no statistics, the planner expects a condition on window_id or audience to keep one row
	 * in 200. */
	table->tuples = WINDOW_ROWS / DEFAULT_EQ_SEL;
	if (joins_on_audience(root, table) ||
	    find_lookup(root, table, table->baserestrictinfo, TOTALS_AUDIENCE).value != NULL)
		table->tuples /= DEFAULT_EQ_SEL;
	table->rows = clamp_row_est(
		table->tuples * clauselist_selectivity(root, table->baserestrictinfo, 0, JOIN_INNER, NULL));
}

static void
add_paths(PlannerInfo *root, RelOptInfo *table, Oid relation)
{
	List *item_suppliers = find_suppliers(root, table, TOTALS_ITEM);
	ListCell *window;
	ListCell *item;

	foreach (window, find_suppliers(root, table, TOTALS_WINDOW_ID))
		foreach (item, item_suppliers)
			add_scan_path(
				root, table,
				bms_union(table->lateral_relids, bms_union(lfirst(window), lfirst(item))));
}

static int
used_columns(const RelOptInfo *table, List *conditions)
{
	Bitmapset *used = NULL;
	int columns = 0;

	pull_varattnos((Node *) table->reltarget->exprs, table->relid, &used);
	pull_varattnos((Node *) extract_actual_clauses(conditions, false), table->relid, &used);
	for (int column = InvalidAttrNumber; column <= table->max_attr; column++)
		if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber, used))
			columns |= column == InvalidAttrNumber ? ~0 : 1 << column; /* the whole row */
	return columns;
}

static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *table, Oid relation, ForeignPath *path, List *targets,
          List *conditions, Plan *outer_plan)
{
	List *filters = list_copy(conditions);
	ColumnFilter audience = find_lookup(root, table, conditions, TOTALS_AUDIENCE);
	List *values = list_make1(audience.value);
	List *applied = NIL;

	if (audience.value != NULL)
	{
		applied = list_make1(audience.condition->clause);
		filters = list_delete_ptr(filters, audience.condition);
	}
	for (TotalsColumn column = TOTALS_WINDOW_ID; column <= TOTALS_ITEM; column++)
	{
		ColumnFilter lookup = find_lookup(root, table, conditions, column);

		if (lookup.value == NULL)
			break;
		values = lappend(values, lookup.value);
		applied = lappend(applied, lookup.condition->clause);
		filters = list_delete_ptr(filters, lookup.condition);
	}

	/* After a concurrent update the executor tests a saved row again, without running the scan. */
	return make_foreignscan(targets, extract_actual_clauses(filters, false), table->relid, values,
	                        list_make1_int(used_columns(table, conditions)), NIL, applied,
	                        outer_plan);
}

PG_FUNCTION_INFO_V1(ranking_totals_handler);

Datum
ranking_totals_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	routine->GetForeignRelSize = estimate_size;
	routine->GetForeignPaths = add_paths;
	routine->GetForeignPlan = make_plan;
	routine->BeginForeignScan = totals_begin_scan;
	routine->IterateForeignScan = totals_iterate;
	routine->ReScanForeignScan = totals_rescan;
	routine->EndForeignScan = totals_end_scan;
	routine->ExplainForeignScan = totals_explain;
	PG_RETURN_POINTER(routine);
}
