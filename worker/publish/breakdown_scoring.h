/* Adds breakdowns to the windows that count only some audience, or each of several. */
#ifndef RANKING_BREAKDOWN_SCORING_H
#define RANKING_BREAKDOWN_SCORING_H

#include "worker/publish/live_audiences.h"

/* Set the first two fields and zero the rest. */
typedef struct BreakdownScoring
{
	List *windows;    /* all of the scoreboard's WindowScores */
	ItemTable *items; /* of the board's catalog */
	List *targets;    /* in the memory context that was current when they were added */
} BreakdownScoring;

static inline bool
window_scores_read_breakdowns(const WindowScores *scores)
{
	return scores->audiences != NULL || scores->id.list->audience != NULL;
}

/* Like window_scores_take_part. There are no targets until some window has a part. */
extern void breakdown_scoring_add(BreakdownScoring *scoring, WindowScores *scores, Window stored);

/* It is a ChunkVisitor whose context is a BreakdownScoring. */
extern void score_breakdown(Text breakdown, void *context);

/*
 * Like leaders_chunk, for each live audience of these scores. It returns a breakdown that has an
 * audience's number, a uint16, in place of each combination.
 */
extern Text audience_leaders(List *windows, const WindowScores *scores, int64 window_id);

#endif
