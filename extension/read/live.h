/*
 * The foreign table ranking.live. A scan either streams rows in order of place, reads them all at
 * once, or looks up given items. A custom join looks up the items of many outer rows in one round
 * trip. The executor still checks every clause on the rows, so recognising a clause only saves
 * work.
 */
#ifndef RANKING_LIVE_H
#define RANKING_LIVE_H

#include "extension/planning.h"
#include "extension/read/ranking.h"

typedef enum LiveColumn
{
	LIVE_BOARD = 1,
	LIVE_PERIOD,
	LIVE_PLACE,
	LIVE_RANK,
	LIVE_ITEM,
	LIVE_ITEM_ID,
	LIVE_SCORE
} LiveColumn;

#define LIVE_COLUMNS LIVE_SCORE

/*
 * These costs are in the planner's units, in which a probe of a large index costs two or three. A
 * row is cheaper when the whole ranking is read, because a snapshot answers large reads.
 */
#define ROUND_TRIP_COST 25.0
#define STREAMED_ROW_COST 0.4
#define BULK_ROW_COST 0.2
#define SCORE_COST 0.5
#define RANK_COST 1.5

/*
 * The values with which a scan's clauses compare its columns. A plan lists their expressions in
 * this order, and then any others that may name audiences.
 */
typedef enum LiveCondition
{
	CONDITION_BOARD,
	CONDITION_PERIOD,
	CONDITION_ITEMS, /* a text or an integer, or an array of them */
	CONDITION_LAST_PLACE,
	CONDITION_LAST_RANK
} LiveCondition;

#define CONDITION_COUNT (CONDITION_LAST_RANK + 1)

typedef struct LiveConditions
{
	Expr *values[CONDITION_COUNT]; /* NULL where there is none */
	List *others;                  /* the remaining RestrictInfos */
} LiveConditions;

/* The elements of a plan's private list. */
typedef enum LiveOption
{
	OPTION_QUESTION_KIND,
	OPTION_ROWS,            /* a scan's first page size, or how many best rows a join needs */
	OPTION_PLACE_ONLY_SORTS /* whether a join's places are only sorted by, and never shown */
} LiveOption;

/* One ranking that a scan reads, with the names of its board and period as SQL values. */
typedef struct LiveTarget
{
	Ranking ranking;
	Datum board;
	Datum period;
} LiveTarget;

/* Installs the planner's hooks. */
extern void live_install(void);

/* live_clauses.c */
extern LiveConditions live_conditions(PlannerInfo *root, const RelOptInfo *live, List *clauses);
extern Bitmapset *live_columns_used(const RelOptInfo *live);
extern QuestionKind live_question_kind(const RelOptInfo *live);

/* live_plan.c */
extern List *live_order_by(PlannerInfo *root, const RelOptInfo *live, LiveColumn column);
extern bool live_is_relation(const RelOptInfo *relation);

/* live_rows.c. Callers must pass base types, not domains. */
extern const Oid live_column_types[LIVE_COLUMNS];
extern void live_check_columns(Oid table);
extern List *live_targets(ExprState *board, List *audiences, ExprState *period,
                          ExprContext *context);
extern Text live_item(Datum value, Oid type);
extern int64 live_integer(Datum value, Oid type);
extern void live_fill(const LiveTarget *target, const Entry *entry, Datum *values, bool *nulls);
extern void live_explain_usage(const ReadCounts *usage, ExplainState *explain);

/* live_scan.c */
extern void live_scan_routines(FdwRoutine *routines);

/* live_join_plan.c and live_join.c */
extern void live_join_install(void);
extern Node *live_join_create_state(CustomScan *plan);

#define JOIN_BATCH_ROWS 1000
#define JOIN_NAME "Ranking Lookup"

#endif
