/* Tells the planner how large ranking.live is, and the ways to scan it. */
#include "postgres.h"

#include "catalog/pg_class_d.h"
#include "catalog/pg_operator_d.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "common/base/clock.h"
#include "common/storage/boards.h"
#include "extension/named_audiences.h"
#include "extension/read/cursor.h"
#include "extension/read/live.h"

/* A prepared plan may be used long after the board has grown, so small sizes are rounded up. */
#define MIN_ESTIMATE 1000
#define DEFAULT_ESTIMATE 100000
#define ASSUMED_BOARDS 2
#define ASSUMED_PERIODS 2
#define ASSUMED_BOUND 100
#define DEFAULT_FIRST_PAGE 100

typedef struct LiveRelation
{
	LiveConditions conditions;
	double targets;
	double rows_read;      /* by a scan that runs to its end */
	Relids name_suppliers; /* the relations of a join that may name audiences */
} LiveRelation;

static get_relation_stats_hook_type next_stats_hook;

/* Returns NULL if the value is not known at planning time. */
static const Const *
estimate(PlannerInfo *root, Expr *value)
{
	Node *folded = value ? estimate_expression_value(root, (Node *) value) : NULL;

	return folded && IsA(folded, Const) && !((Const *) folded)->constisnull ? (Const *) folded
	                                                                        : NULL;
}

static double
estimate_size(PlannerInfo *root, const LiveConditions *conditions)
{
	/*
	 * A generic plan does not know its board. It follows custom plans, which were probably for the
	 * same one.
	 */
	static double latest = DEFAULT_ESTIMATE;
	const Const *board = estimate(root, conditions->values[CONDITION_BOARD]);
	const Const *period = estimate(root, conditions->values[CONDITION_PERIOD]);

	if (board == NULL)
		return latest;

	Ranking ranking = ranking_at(
		list_named(TextDatumGetCString(board->constvalue)),
		period ? period_named(TextDatumGetCString(period->constvalue)) : PERIOD_DAY, clock_now());
	int64 size = ranking_estimate_size(&ranking);

	latest = size < 0 ? DEFAULT_ESTIMATE : (double) Max(size, MIN_ESTIMATE);
	return latest;
}

static double
estimate_bound(PlannerInfo *root, Expr *bound, double size)
{
	const Const *known = estimate(root, bound);

	if (bound == NULL)
		return size;
	return Min(size, known ? live_integer(known->constvalue, getBaseType(known->consttype))
	                       : ASSUMED_BOUND);
}

static double
estimate_items(PlannerInfo *root, Expr *items)
{
	if (!type_is_array(exprType((Node *) items)))
		return 1;
#if PG_VERSION_NUM >= 170000
	return estimate_array_length(root, (Node *) items);
#else
	return estimate_array_length((Node *) items);
#endif
}

static void
get_size(PlannerInfo *root, RelOptInfo *live, Oid table)
{
	live_check_columns(table);

	LiveRelation *relation = palloc(sizeof(LiveRelation));
	LiveConditions conditions = live_conditions(root, live, live->baserestrictinfo);
	Expr **values = conditions.values;
	double size = estimate_size(root, &conditions);
	double rows = values[CONDITION_ITEMS]
	                  ? estimate_items(root, values[CONDITION_ITEMS])
	                  : Min(estimate_bound(root, values[CONDITION_LAST_PLACE], size),
	                        estimate_bound(root, values[CONDITION_LAST_RANK], size));

	relation->conditions = conditions;
	relation->name_suppliers = NULL;
	relation->targets = (values[CONDITION_BOARD] ? 1 : ASSUMED_BOARDS) *
	                    (values[CONDITION_PERIOD] ? 1 : ASSUMED_PERIODS);
	relation->rows_read = clamp_row_est(rows * relation->targets);
	live->fdw_private = relation;
	live->tuples = size * relation->targets;
	live->rows = clamp_row_est(
		relation->rows_read * clauselist_selectivity(root, conditions.others, 0, JOIN_INNER, NULL));
}

static void
add_live_path(PlannerInfo *root, RelOptInfo *live, PathSpec spec, int first_page)
{
	const LiveRelation *relation = live->fdw_private;

	spec.options = list_make2_int(live_question_kind(live), first_page);

	/* With a join's names as parameters, the executor reads only the ranking that each names. */
	if (relation->name_suppliers != NULL)
	{
		PathSpec named = spec;

		named.order = NIL;
		named.outer = bms_union(spec.outer, relation->name_suppliers);
		planning_add_path(root, live, named);
		spec.is_last_resort = true;
	}
	planning_add_path(root, live, spec);
}

/* Returns the path keys for ordering by a column, or NIL if the query has no use for that order. */
List *
live_order_by(PlannerInfo *root, const RelOptInfo *live, LiveColumn column)
{
	Expr *var = (Expr *) makeVar((int) live->relid, column, INT8OID, -1, InvalidOid, 0);

#if PG_VERSION_NUM >= 160000
	return build_expression_pathkey(root, var, Int8LessOperator, live->relids, false);
#else
	return build_expression_pathkey(root, var, NULL, Int8LessOperator, live->relids, false);
#endif
}

static void
add_scans(PlannerInfo *root, RelOptInfo *live, const LiveRelation *relation, List *order)
{
	Cost trips = relation->targets * ROUND_TRIP_COST;
	Cost checks = relation->rows_read * (cpu_tuple_cost + live->baserestrictcost.per_tuple);
	double limit = root->limit_tuples;
	PathSpec spec = {.rows = live->rows, .order = order};

	/* The first page leaves room for a filter that passes half of the rows. */
	int first_page =
		limit > 0 ? (int) Min(2.5 * limit, 10 * DEFAULT_FIRST_PAGE) : DEFAULT_FIRST_PAGE;

	spec.startup = trips;
	spec.run = checks + relation->rows_read * STREAMED_ROW_COST;
	add_live_path(root, live, spec, first_page);

	spec.startup = trips + relation->rows_read * BULK_ROW_COST;
	spec.run = checks;
	add_live_path(root, live, spec, CURSOR_ALL);
}

static void
add_lookup(PlannerInfo *root, RelOptInfo *live, double items, Relids outer)
{
	const LiveRelation *relation = live->fdw_private;

	add_live_path(root, live,
	              (PathSpec){.rows = outer ? relation->targets : live->rows,
	                         .startup = relation->targets * ROUND_TRIP_COST +
	                                    items * (SCORE_COST + RANK_COST),
	                         .run = items * (cpu_tuple_cost + live->baserestrictcost.per_tuple),
	                         .outer = outer},
	              0);
}

static void
add_parameterised_lookups(PlannerInfo *root, RelOptInfo *live, const LiveRelation *relation)
{
	List *clauses = list_concat_unique_ptr(planning_join_clauses(root, live, LIVE_ITEM),
	                                       planning_join_clauses(root, live, LIVE_ITEM_ID));
	ListCell *cell;

	foreach (cell, clauses)
	{
		RestrictInfo *clause = lfirst(cell);
		Expr *items = live_conditions(root, live, list_make1(clause)).values[CONDITION_ITEMS];

		if (items != NULL)
			add_lookup(root, live, relation->targets * estimate_items(root, items),
			           bms_difference(clause->clause_relids, live->relids));
	}
}

static void
get_paths(PlannerInfo *root, RelOptInfo *live, Oid table)
{
	LiveRelation *relation = live->fdw_private;

	if (relation->conditions.values[CONDITION_BOARD] == NULL)
		relation->name_suppliers = named_audiences_suppliers(root, live, LIVE_BOARD);
	if (relation->conditions.values[CONDITION_ITEMS])
	{
		add_lookup(root, live, relation->rows_read, NULL);
		return;
	}

	List *by_place = relation->targets == 1 ? live_order_by(root, live, LIVE_PLACE) : NIL;
	List *by_rank = relation->targets == 1 ? live_order_by(root, live, LIVE_RANK) : NIL;

	/* Rows in order of place are in order of rank too, so the two may be named either way round. */
	add_scans(root, live, relation, list_concat_unique_ptr(list_copy(by_place), by_rank));
	if (by_place != NIL && by_rank != NIL)
		add_scans(root, live, relation, list_concat_unique_ptr(by_rank, by_place));
	add_parameterised_lookups(root, live, relation);
}

static ForeignScan *
get_plan(PlannerInfo *root, RelOptInfo *live, Oid table, ForeignPath *path, List *targets,
         List *clauses, Plan *outer)
{
	/*
	 * A condition on items turns the scan into a lookup, whose rows are unordered. So a path that
	 * promises an order must not take such a condition from a join clause.
	 */
	bool looks_up = path->path.pathkeys == NIL;
	LiveConditions conditions =
		live_conditions(root, live, looks_up ? clauses : live->baserestrictinfo);
	const LiveConditions *own = &((const LiveRelation *) live->fdw_private)->conditions;
	List *values = NIL;

	/* A name from a join only filters, as it does in a hash join. If unknown, it has no rows. */
	conditions.values[CONDITION_BOARD] = own->values[CONDITION_BOARD];
	conditions.values[CONDITION_PERIOD] = own->values[CONDITION_PERIOD];
	for (int i = 0; i < CONDITION_COUNT; i++)
		values = lappend(values, conditions.values[i]);
	if (conditions.values[CONDITION_BOARD] == NULL)
		values = list_concat(values, named_audiences_in(root, live, LIVE_BOARD, clauses));
	return make_foreignscan(targets, extract_actual_clauses(clauses, false), live->relid, values,
	                        path->fdw_private, NIL, NIL, outer);
}

bool
live_is_relation(const RelOptInfo *relation)
{
	return relation != NULL && relation->reloptkind == RELOPT_BASEREL &&
	       relation->fdwroutine != NULL && relation->fdwroutine->GetForeignRelSize == get_size;
}

/* Without this, the planner would take a join on the item to have only 200 distinct keys. */
static bool
describe_column(PlannerInfo *root, RangeTblEntry *table, AttrNumber column, VariableStatData *data)
{
	if (table->relkind != RELKIND_FOREIGN_TABLE || !live_is_relation(data->rel))
		return next_stats_hook != NULL && next_stats_hook(root, table, column, data);
	data->isunique = column == LIVE_PLACE || column == LIVE_ITEM || column == LIVE_ITEM_ID;
	return true;
}

void
live_install(void)
{
	next_stats_hook = get_relation_stats_hook;
	get_relation_stats_hook = describe_column;
	live_join_install();
}

PG_FUNCTION_INFO_V1(ranking_live_handler);

Datum
ranking_live_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routines = makeNode(FdwRoutine);

	routines->GetForeignRelSize = get_size;
	routines->GetForeignPaths = get_paths;
	routines->GetForeignPlan = get_plan;
	live_scan_routines(routines);
	PG_RETURN_POINTER(routines);
}
