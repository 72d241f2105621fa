/* Finds the names that a query compares a board column with. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class_d.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/scoring/audience.h"
#include "common/storage/attributes.h"
#include "common/storage/query.h"
#include "extension/named_audiences.h"

/* Returns the value in "column = value" or "column = ANY (value)", or NULL. */
static Node *
compared_value(const RelOptInfo *table, AttrNumber column, Node *clause)
{
	List *sides = NIL;

	if (IsA(clause, OpExpr) && get_opcode(((OpExpr *) clause)->opno) == F_TEXTEQ)
		sides = ((OpExpr *) clause)->args;
	else if (IsA(clause, ScalarArrayOpExpr) && ((ScalarArrayOpExpr *) clause)->useOr &&
	         get_opcode(((ScalarArrayOpExpr *) clause)->opno) == F_TEXTEQ)
		sides = ((ScalarArrayOpExpr *) clause)->args;
	if (sides == NIL)
		return NULL;
	if (planning_column(table, linitial(sides)) == column)
		return lsecond(sides);
	return planning_column(table, lsecond(sides)) == column ? linitial(sides) : NULL;
}

List *
named_audiences_in(PlannerInfo *root, const RelOptInfo *table, AttrNumber column, List *clauses)
{
	List *names = NIL;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, clauses)
	{
		Node *clause = lfirst(cell);

		if (IsA(clause, RestrictInfo))
			clause = (Node *) ((RestrictInfo *) clause)->clause;

		Node *value = compared_value(table, column, clause);

		if (is_andclause(clause) || is_orclause(clause))
			names = list_concat(
				names, named_audiences_in(root, table, column, ((BoolExpr *) clause)->args));
		else if (value != NULL && !bms_is_member((int) table->relid, pull_varnos(root, value)) &&
		         !contain_volatile_functions(value))
			names = lappend(names, value);
	}
	return names;
}

static List *
add_name(List *names, Datum value)
{
	char *name = TextDatumGetCString(value);

	return strchr(name, AUDIENCE_SEPARATOR) != NULL ? lappend(names, name) : names;
}

/* Adds the names with an audience that a text, or an array of texts, holds. */
static List *
add_names(List *names, Datum value, bool isnull, Oid type)
{
	if (isnull)
		return names;
	if (!OidIsValid(get_base_element_type(type)))
		return add_name(names, value);

	ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);

	while (array_iterate(elements, &value, &isnull))
		if (!isnull)
			names = add_name(names, value);
	return names;
}

/* A value that may name an audience, and the relations through which it reaches a scan. */
typedef struct NameRoute
{
	Node *value;
	Relids suppliers;
} NameRoute;

static List *
add_routes(List *routes, List *values, Relids suppliers)
{
	ListCell *cell;

	foreach (cell, values)
	{
		NameRoute *route = palloc(sizeof(NameRoute));

		*route = (NameRoute){lfirst(cell), suppliers};
		routes = lappend(routes, route);
	}
	return routes;
}

/* Returns NIL if a condition on the table alone already lists every name that it can have. */
static List *
naming_join_clauses(PlannerInfo *root, RelOptInfo *table, AttrNumber column)
{
	ListCell *cell;

	foreach (cell, table->baserestrictinfo)
		if (!is_orclause(lfirst_node(RestrictInfo, cell)->clause) &&
		    named_audiences_in(root, table, column, list_make1(lfirst(cell))) != NIL)
			return NIL;
	return planning_join_clauses(root, table, column);
}

/* Returns the extension's relation of which the value is a column, or NULL. */
static const RangeTblEntry *
our_relation(PlannerInfo *root, Node *value)
{
	const RangeTblEntry *entry =
		IsA(value, Var) ? planner_rt_fetch(((Var *) value)->varno, root) : NULL;

	return entry != NULL && entry->rtekind == RTE_RELATION &&
	               get_rel_namespace(entry->relid) == get_namespace_oid("ranking", false)
	           ? entry
	           : NULL;
}

static bool
may_name_audience(Node *value)
{
	const Const *known = IsA(value, Const) ? (Const *) value : NULL;

	return known == NULL ||
	       add_names(NIL, known->constvalue, known->constisnull, known->consttype) != NIL;
}

/*
 * The extension's tables hold no audiences, and its foreign tables only pass on those that they are
 * given. The search is breadth first, so that two of the latter never wait for each other's rows.
 */
static Relids
nearest_suppliers(PlannerInfo *root, RelOptInfo *table, AttrNumber column)
{
	Relids seen = bms_copy(table->relids);
	List *routes = NIL;
	ListCell *cell;

	foreach (cell, naming_join_clauses(root, table, column))
		routes =
			add_routes(routes, named_audiences_in(root, table, column, list_make1(lfirst(cell))),
		               bms_difference(lfirst_node(RestrictInfo, cell)->clause_relids, seen));
	for (int i = 0; i < list_length(routes); i++)
	{
		const NameRoute *route = list_nth(routes, i);
		const RangeTblEntry *ours = our_relation(root, route->value);
		const Var *var = (Var *) route->value;

		if (ours == NULL && may_name_audience(route->value))
			return route->suppliers;
		if (ours == NULL || ours->relkind != RELKIND_FOREIGN_TABLE ||
		    bms_is_member(var->varno, seen))
			continue;

		RelOptInfo *other = find_base_rel(root, var->varno);
		List *clauses = list_concat_copy(other->baserestrictinfo,
		                                 naming_join_clauses(root, other, var->varattno));

		seen = bms_add_member(seen, var->varno);
		routes = add_routes(routes, named_audiences_in(root, other, var->varattno, clauses),
		                    route->suppliers);
	}
	return NULL;
}

Relids
named_audiences_suppliers(PlannerInfo *root, RelOptInfo *table, AttrNumber column)
{
	Relids suppliers = nearest_suppliers(root, table, column);

	if (suppliers == NULL || attributes_exist())
		return suppliers;

	/* The plan is made again when a board changes, since that may add the first attribute. */
	root->glob->relationOids = lappend_oid(root->glob->relationOids, extension_table("_board"));
	return NULL;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static List *
without_repeats(List *names)
{
	List *distinct = NIL;
	ListCell *cell;

	list_sort(names, compare_names);
	foreach (cell, names)
		if (distinct == NIL || strcmp(llast(distinct), lfirst(cell)) != 0)
			distinct = lappend(distinct, lfirst(cell));
	return distinct;
}

List *
named_audiences_evaluate(List *expressions, ExprContext *context)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, expressions)
	{
		ExprState *expression = lfirst(cell);
		bool isnull;
		Datum value = ExecEvalExpr(expression, context, &isnull);

		names = add_names(names, value, isnull, exprType((Node *) expression->expr));
	}
	return without_repeats(names);
}
