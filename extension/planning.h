/*
 * Planner helpers for the foreign tables, which hide the differences between versions of
 * PostgreSQL.
 */
#ifndef RANKING_PLANNING_H
#define RANKING_PLANNING_H

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
#include "foreign/fdwapi.h"
#include "nodes/pathnodes.h"

/* The properties of one path for scanning a table. */
typedef struct PathSpec
{
	double rows;
	Cost startup;
	Cost run;
	List *order;
	Relids outer; /* the relations that give it parameters */
	List *options;
	bool is_last_resort; /* it may miss rows, and is only there so that every join has a path */
} PathSpec;

extern void planning_add_path(PlannerInfo *root, RelOptInfo *table, PathSpec spec);

/*
 * Returns the table's column number if the expression is just that column, or else
 * InvalidAttrNumber.
 */
extern AttrNumber planning_column(const RelOptInfo *table, Expr *expression);

/*
 * Returns the join clauses, written or implied, that a scan of the table could apply to the column.
 */
extern List *planning_join_clauses(PlannerInfo *root, RelOptInfo *table, AttrNumber column);

#endif
