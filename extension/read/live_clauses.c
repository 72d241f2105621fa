/* Recognises the clauses that tell a scan of ranking.live what to read. */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/sysattr.h"
#include "catalog/pg_opfamily_d.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "extension/read/live.h"

/* A clause of the form "column operator value". One written the other way round is commuted. */
typedef struct Comparison
{
	AttrNumber column;
	int strategy; /* a B-tree strategy, or 0 if the clause is not such a comparison */
	Expr *value;
	bool any; /* the value is an array */
} Comparison;

static bool
is_known_beforehand(PlannerInfo *root, const RelOptInfo *live, Node *value)
{
	return !bms_is_member((int) live->relid, pull_varnos(root, value)) &&
	       !contain_volatile_functions(value) && !contain_subplans(value);
}

/* Under a nondeterministic collation, equal texts need not be the same item. */
static int
strategy_of(Oid operator, Oid collation)
{
	if (!OidIsValid(collation))
		return get_op_opfamily_strategy(operator, INTEGER_BTREE_FAM_OID);
	if (!get_collation_isdeterministic(collation))
		return 0;

	Oid left;
	Oid right;

	op_input_types(operator, & left, &right);
	return left == TEXTOID && right == TEXTOID
	           ? get_op_opfamily_strategy(operator, TEXT_BTREE_FAM_OID)
	           : 0;
}

static Comparison
comparison_in(PlannerInfo *root, const RelOptInfo *live, Expr *clause)
{
	Comparison found = {0};
	List *sides;

	if (IsA(clause, OpExpr) && list_length(((OpExpr *) clause)->args) == 2)
	{
		const OpExpr *operation = (OpExpr *) clause;

		sides = operation->args;
		found.strategy = strategy_of(operation->opno, operation->inputcollid);
	}
	else if (IsA(clause, ScalarArrayOpExpr) && ((ScalarArrayOpExpr *) clause)->useOr)
	{
		const ScalarArrayOpExpr *operation = (ScalarArrayOpExpr *) clause;

		sides = operation->args;
		found.strategy = strategy_of(operation->opno, operation->inputcollid);
		found.any = true;
	}
	if (found.strategy == 0)
		return found;

	found.column = planning_column(live, linitial(sides));
	found.value = lsecond(sides);
	if (found.column == InvalidAttrNumber && !found.any)
	{
		found.column = planning_column(live, lsecond(sides));
		found.value = linitial(sides);
		found.strategy = BTMaxStrategyNumber + 1 - found.strategy;
	}
	return is_known_beforehand(root, live, (Node *) found.value) ? found : (Comparison){0};
}

/* Returns the LiveCondition that a comparison supplies, or -1 if it supplies none. */
static int
condition_of(Comparison comparison)
{
	bool equal = comparison.strategy == BTEqualStrategyNumber;
	bool bounds = comparison.strategy <= BTEqualStrategyNumber && !comparison.any;

	switch (comparison.column)
	{
		case LIVE_BOARD:
			return equal && !comparison.any ? CONDITION_BOARD : -1;
		case LIVE_PERIOD:
			return equal && !comparison.any ? CONDITION_PERIOD : -1;
		case LIVE_ITEM:
		case LIVE_ITEM_ID:
			return equal ? CONDITION_ITEMS : -1;
		case LIVE_PLACE:
			return bounds ? CONDITION_LAST_PLACE : -1;
		case LIVE_RANK:
			return bounds ? CONDITION_LAST_RANK : -1;
		default:
			return -1;
	}
}

LiveConditions
live_conditions(PlannerInfo *root, const RelOptInfo *live, List *clauses)
{
	LiveConditions conditions = {0};
	ListCell *cell;

	foreach (cell, clauses)
	{
		RestrictInfo *clause = lfirst(cell);
		Comparison comparison = comparison_in(root, live, clause->clause);
		int condition = condition_of(comparison);

		if (condition >= 0 && conditions.values[condition] == NULL)
			conditions.values[condition] = comparison.value;
		else
			conditions.others = lappend(conditions.others, clause);
	}
	return conditions;
}

/* The column numbers are offset by FirstLowInvalidHeapAttributeNumber, as in pull_varattnos. */
Bitmapset *
live_columns_used(const RelOptInfo *live)
{
	Bitmapset *used = NULL;
	ListCell *cell;

	pull_varattnos((Node *) live->reltarget->exprs, live->relid, &used);
	foreach (cell, live->baserestrictinfo)
		pull_varattnos((Node *) lfirst_node(RestrictInfo, cell)->clause, live->relid, &used);
	return used;
}

/*
 * Places are asked for only if the query uses them, as they cost Redis more than the rest of a
 * lookup.
 */
QuestionKind
live_question_kind(const RelOptInfo *live)
{
	Bitmapset *used = live_columns_used(live);
	bool whole_row = bms_is_member(-FirstLowInvalidHeapAttributeNumber, used);

	return whole_row || bms_is_member(LIVE_PLACE - FirstLowInvalidHeapAttributeNumber, used)
	           ? ASK_PLACES
	           : ASK_RANKS;
}
