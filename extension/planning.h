/* What the two foreign tables ask of the planner, alike in every version of PostgreSQL. */
#ifndef RANKING_PLANNING_H
#define RANKING_PLANNING_H

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
#include "foreign/fdwapi.h"
#include "nodes/pathnodes.h"

/* One way to scan a table. */
typedef struct Way
{
	double rows;
	Cost startup;
	Cost run;
	List *order;
	Relids outer; /* the relations that give it parameters */
	List *options;
} Way;

extern void planning_add_way(PlannerInfo *root, RelOptInfo *table, Way way);

/* The table's column that an expression is, or InvalidAttrNumber. */
extern AttrNumber planning_column(const RelOptInfo *table, Expr *expression);

/* The join clauses, written or implied, that may compare the column and can be given to a scan. */
extern List *planning_join_clauses(PlannerInfo *root, RelOptInfo *table, AttrNumber column);

#endif
