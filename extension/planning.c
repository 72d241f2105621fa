/* Planner helpers for the foreign tables. */
#include "postgres.h"

#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "extension/planning.h"

/* These outweigh any number of nodes that settings such as enable_nestloop have turned off. */
#define LAST_RESORT_COST 1e20
#define LAST_RESORT_NODES 10000

void
planning_add_path(PlannerInfo *root, RelOptInfo *table, PathSpec spec)
{
	Relids outer = bms_union(spec.outer, table->lateral_relids);
	Cost startup = spec.is_last_resort ? LAST_RESORT_COST : spec.startup;

	add_path(table,
	         (Path *) create_foreignscan_path(root, table, NULL, spec.rows,
#if PG_VERSION_NUM >= 180000
	                                          spec.is_last_resort ? LAST_RESORT_NODES : 0,
#endif
	                                          startup, startup + spec.run, spec.order, outer, NULL,
#if PG_VERSION_NUM >= 170000
	                                          NIL,
#endif
	                                          spec.options));
}

AttrNumber
planning_column(const RelOptInfo *table, Expr *expression)
{
	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	if (!IsA(expression, Var))
		return InvalidAttrNumber;

	const Var *var = (Var *) expression;

	return var->varno == (int) table->relid && var->varlevelsup == 0 ? var->varattno : 0;
}

static bool
member_is_column(PlannerInfo *root, RelOptInfo *table, EquivalenceClass *class,
                 EquivalenceMember *member, void *column)
{
	return planning_column(table, member->em_expr) == *(AttrNumber *) column;
}

List *
planning_join_clauses(PlannerInfo *root, RelOptInfo *table, AttrNumber column)
{
	List *all = list_concat(generate_implied_equalities_for_column(
								root, table, member_is_column, &column, table->lateral_referencers),
	                        table->joininfo);
	List *movable = NIL;
	ListCell *cell;

	foreach (cell, all)
		if (join_clause_is_movable_to(lfirst(cell), table))
			movable = lappend(movable, lfirst(cell));
	return movable;
}
