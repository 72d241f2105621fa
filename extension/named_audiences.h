/*
 * There are too many audiences to list, so a foreign table has rows for one only if the query names
 * it: by comparing the table's board column with it, as in board = 'shop:country=KR'. These
 * functions find such names. The executor still checks every clause.
 */
#ifndef RANKING_NAMED_AUDIENCES_H
#define RANKING_NAMED_AUDIENCES_H

#include "extension/planning.h"

/*
 * Returns the expressions, each a text or an array, that these RestrictInfos test the column for
 * equality with, at any depth of AND and OR.
 */
extern List *named_audiences_in(PlannerInfo *root, const RelOptInfo *table, AttrNumber column,
                                List *clauses);

/*
 * Returns the relations whose rows give names in a join, or NULL. A scan that does not have them as
 * parameters would miss their audiences. That forces a nested loop, so the result is NULL whenever
 * the join can't name any.
 */
extern Relids named_audiences_suppliers(PlannerInfo *root, RelOptInfo *table, AttrNumber column);

/* Evaluates a list of ExprState, and returns the distinct names with an audience, as strings. */
extern List *named_audiences_evaluate(List *expressions, ExprContext *context);

#endif
