/*
 * Offers the planner a join that looks up a batch of outer rows in ranking.live at once. A nested
 * loop would pay a round trip for each, which is many times the cost of probing an index.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "catalog/pg_collation_d.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "extension/read/live.h"

/* The elements of a path's private list. */
enum
{
	PATH_LIVE_RELATION,
	PATH_CLAUSES,
	PATH_CONDITIONS,
	PATH_OPTIONS
};

static set_join_pathlist_hook_type next_join_hook;

static const CustomScanMethods scan_methods = {
	.CustomName = JOIN_NAME,
	.CreateCustomScanState = live_join_create_state,
};

/* Returns the columns of the outer row, followed by all the columns of ranking.live. */
static List *
joined_columns(const Plan *outer, int live)
{
	List *columns = get_tlist_exprs(outer->targetlist, true);
	List *targets = NIL;
	ListCell *cell;

	for (int i = 0; i < LIVE_COLUMNS; i++)
	{
		Oid type = live_column_types[i];
		Oid collation = type == TEXTOID ? DEFAULT_COLLATION_OID : InvalidOid;

		columns = lappend(columns, makeVar(live, (AttrNumber) (i + 1), type, -1, collation, 0));
	}
	foreach (cell, columns)
		targets =
			lappend(targets, makeTargetEntry(copyObject((Expr *) lfirst(cell)),
		                                     (AttrNumber) (list_length(targets) + 1), NULL, false));
	return targets;
}

static Plan *
plan_join(PlannerInfo *root, RelOptInfo *joined, CustomPath *path, List *targets, List *clauses,
          List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	int live = intVal(list_nth(path->custom_private, PATH_LIVE_RELATION));

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = list_nth(path->custom_private, PATH_CLAUSES);
	plan->flags = path->flags;
	plan->custom_plans = children;
	plan->custom_exprs = list_nth(path->custom_private, PATH_CONDITIONS);
	plan->custom_private = list_nth(path->custom_private, PATH_OPTIONS);
	plan->custom_scan_tlist = joined_columns(linitial(children), live);
	plan->methods = &scan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = JOIN_NAME,
	.PlanCustomPath = plan_join,
};

/* The join makes neither whole rows nor system columns, and evaluates no placeholders. */
static bool
needs_only_columns(const RelOptInfo *live)
{
	int first = bms_next_member(live_columns_used(live), -1);
	ListCell *cell;

	foreach (cell, live->reltarget->exprs)
		if (!IsA(lfirst(cell), Var))
			return false;
	return first + FirstLowInvalidHeapAttributeNumber > 0;
}

/*
 * Returns the expressions for the board, the period and the outer row's item, or NIL if one is
 * missing.
 */
static List *
join_conditions(PlannerInfo *root, const RelOptInfo *live, List *join_clauses)
{
	LiveConditions own = live_conditions(root, live, live->baserestrictinfo);
	Expr *board = own.values[CONDITION_BOARD];
	Expr *period = own.values[CONDITION_PERIOD];
	Expr *item = live_conditions(root, live, join_clauses).values[CONDITION_ITEMS];

	if (!board || !period || !item || type_is_array(getBaseType(exprType((Node *) item))))
		return NIL;
	return list_make3(board, period, item);
}

static bool
is_fixed(Node *limit)
{
	return limit == NULL || IsA(limit, Const);
}

/*
 * Returns the query's LIMIT if the query takes this join's best rows and nothing else can reject
 * one of them. Otherwise it returns 0.
 */
static int
rows_that_matter(PlannerInfo *root, const RelOptInfo *joined, const RelOptInfo *live,
                 List *join_clauses)
{
	if (root->limit_tuples < 1 || root->limit_tuples >= JOIN_BATCH_ROWS ||
	    root->sort_pathkeys == NIL || !is_fixed(root->parse->limitCount) ||
	    !is_fixed(root->parse->limitOffset) || !bms_is_subset(root->all_baserels, joined->relids) ||
	    list_length(join_clauses) > 1 || list_length(live->baserestrictinfo) > 2)
		return 0;

	List *orders =
		list_concat(live_order_by(root, live, LIVE_PLACE), live_order_by(root, live, LIVE_RANK));

	return list_member_ptr(orders, linitial(root->sort_pathkeys)) ? (int) root->limit_tuples : 0;
}

/*
 * Returns whether the place is used only in ORDER BY. The caller knows that no clause mentions it.
 */
static bool
place_only_sorts(PlannerInfo *root, const RelOptInfo *live)
{
	Bitmapset *shown = NULL;
	ListCell *cell;

	foreach (cell, root->processed_tlist)
	{
		const TargetEntry *target = lfirst(cell);

		if (!target->resjunk || planning_column(live, target->expr) != LIVE_PLACE)
			pull_varattnos((Node *) target->expr, live->relid, &shown);
	}
	return !bms_is_member(LIVE_PLACE - FirstLowInvalidHeapAttributeNumber, shown);
}

static void
cost_join(PlannerInfo *root, Path *path, const Path *outer, List *clauses, int best)
{
	double batches = ceil(outer->rows / JOIN_BATCH_ROWS);
	double ranked = best > 0 ? Min(outer->rows, batches * best) : outer->rows;
	QualCost checks;

	cost_qual_eval(&checks, clauses, root);

	Cost run = outer->total_cost - outer->startup_cost + batches * ROUND_TRIP_COST +
	           outer->rows * SCORE_COST + ranked * (RANK_COST + cpu_tuple_cost + checks.per_tuple);

	path->startup_cost = outer->startup_cost + checks.startup + run / Max(batches, 1);
	path->total_cost =
		outer->startup_cost + checks.startup + run + path->rows * path->pathtarget->cost.per_tuple;
#if PG_VERSION_NUM >= 180000
	path->disabled_nodes = outer->disabled_nodes;
#endif
}

static void
add_join(PlannerInfo *root, RelOptInfo *joined, Path *outer, RelOptInfo *live, List *join_clauses)
{
	List *conditions = join_conditions(root, live, join_clauses);
	List *clauses = NIL;
	ListCell *cell;

	if (conditions == NIL || outer == NULL || outer->param_info != NULL ||
	    !needs_only_columns(live))
		return;

	List *restrictions = list_concat_copy(live->baserestrictinfo, join_clauses);
	int best = rows_that_matter(root, joined, live, join_clauses);
	CustomPath *path = makeNode(CustomPath);

	foreach (cell, restrictions)
		clauses = lappend(clauses, lfirst_node(RestrictInfo, cell)->clause);
	path->path.pathtype = T_CustomScan;
	path->path.parent = joined;
	path->path.pathtarget = joined->reltarget;
	path->path.rows = joined->rows;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->custom_paths = list_make1(outer);
	path->custom_private = list_make4(
		makeInteger((int) live->relid), clauses, conditions,
		list_make3_int(live_question_kind(live), best, best > 0 && place_only_sorts(root, live)));
	path->methods = &path_methods;
	cost_join(root, &path->path, outer, restrictions, best);
	add_path(joined, &path->path);
}

static void
consider_join(PlannerInfo *root, RelOptInfo *joined, RelOptInfo *outer, RelOptInfo *inner,
              JoinType type, JoinPathExtraData *extra)
{
	Path *path = outer->cheapest_total_path;

	if (next_join_hook != NULL)
		next_join_hook(root, joined, outer, inner, type, extra);

	/*
	 * After a concurrent update, the executor joins a locked row again on its own. This join can't
	 * do that, so it is not offered to queries that lock or change rows.
	 */
	if (!live_is_relation(inner) || root->rowMarks != NIL || !bms_is_empty(inner->lateral_relids) ||
	    !bms_is_empty(joined->lateral_relids))
		return;
	if (type == JOIN_INNER)
		add_join(root, joined, path, inner, extra->restrictlist);
	else if (type == JOIN_UNIQUE_OUTER)
		add_join(root, joined, (Path *) create_unique_path(root, outer, path, extra->sjinfo), inner,
		         extra->restrictlist);
}

void
live_join_install(void)
{
	RegisterCustomScanMethods(&scan_methods);
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = consider_join;
}
