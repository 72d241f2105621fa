/* Finds the names that a query compares a board column with. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class_d.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/scoring/audience.h"
#include "extension/named_audiences.h"

/* Returns the value in "column = value" or "column = ANY (value)", or NULL. */
static Node *
compared_value(const RelOptInfo *table, AttrNumber column, Node *clause)
{
	List *sides = NIL;

	if (IsA(clause, OpExpr) && get_opcode(((OpExpr *) clause)->opno) == F_TEXTEQ)
		sides = ((OpExpr *) clause)->args;
	else if (IsA(clause, ScalarArrayOpExpr) &&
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

static bool
is_our_column(PlannerInfo *root, Node *value)
{
	if (!IsA(value, Var))
		return false;

	const RangeTblEntry *entry = planner_rt_fetch(((Var *) value)->varno, root);

	return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_RELATION &&
	       get_rel_namespace(entry->relid) == get_namespace_oid("ranking", false);
}

Relids
named_audiences_suppliers(PlannerInfo *root, RelOptInfo *table, AttrNumber column)
{
	Relids suppliers = NULL;
	ListCell *clause;
	ListCell *name;

	foreach (clause, planning_join_clauses(root, table, column))
		foreach (name, named_audiences_in(root, table, column, list_make1(lfirst(clause))))
			if (suppliers == NULL && !is_our_column(root, lfirst(name)))
				suppliers =
					bms_difference(lfirst_node(RestrictInfo, clause)->clause_relids, table->relids);
	return suppliers;
}

static List *
add_name(List *names, Datum value)
{
	char *name = TextDatumGetCString(value);

	return strchr(name, AUDIENCE_SEPARATOR) != NULL ? lappend(names, name) : names;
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

		if (isnull)
			continue;
		if (!OidIsValid(get_base_element_type(exprType((Node *) expression->expr))))
		{
			names = add_name(names, value);
			continue;
		}

		ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);

		while (array_iterate(elements, &value, &isnull))
			if (!isnull)
				names = add_name(names, value);
	}
	return without_repeats(names);
}
