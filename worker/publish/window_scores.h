/* The exact scores of one published window, with a cell for each item of the catalog. */
#ifndef RANKING_WINDOW_SCORES_H
#define RANKING_WINDOW_SCORES_H

#include "common/scoring/formula.h"
#include "common/scoring/ranking_id.h"
#include "common/scoring/score.h"

typedef struct WindowScores
{
	MemoryContext context;
	RankingId id;
	uint64 serial; /* tells it from earlier scores of the same ranking */
	Formula formula;
	bool loaded;   /* every stored chunk has been added */
	bool upcoming; /* the window has yet to open */

	/*
	 * A cell's mark is 0 if the item has not been sent to Redis, and otherwise one more than the
	 * profile that it had then. Changes are tracked from the first time that the window is sent.
	 */
	Column column;

	/* Under carry_top: the totals that each term now contributes, and whether they are outdated. */
	Text leaders[MAX_TERMS];
	bool leaders_are_stale[MAX_TERMS];

	/* While it is loaded again for new settings: each item's old score, or NaN if it had none. */
	double *old_scores;
	uint32 old_score_count;

	/* The tracked changes come from new settings, so they must not be seen one at a time. */
	bool rescored;
} WindowScores;

extern WindowScores *window_scores_create(MemoryContext parent, RankingId id, uint64 serial);

/* Returns the index of the term that a stored window has in the formula, or -1. */
extern int window_scores_term(const WindowScores *scores, Window stored);

/* Takes on the board's new settings. Returns true if it is now empty and must be loaded again. */
extern bool window_scores_follow_board(WindowScores *scores, const Board *board);
extern void window_scores_finish_loading(WindowScores *scores);

extern void window_scores_replace_leaders(WindowScores *scores, ItemTable *items, int term,
                                          Text leaders);

/* Tracks an item as changed, although its score is the same. */
extern void window_scores_touch(WindowScores *scores, uint32 item);

/* These flag the profiles and the items that the cells still refer to. */
extern void window_scores_flag_profiles(const WindowScores *scores, bool *needed);
extern void window_scores_flag_items(const WindowScores *scores, bool *needed, uint32 count);

/* Takes the result of catalog_renumber_items, and the number of items before and after it. */
extern void window_scores_renumber(WindowScores *scores, const uint32 *numbers, uint32 old_count,
                                   uint32 new_count);

#endif
