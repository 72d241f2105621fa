/* The exact scores of one published window, with a cell for each entry of its catalog. */
#ifndef RANKING_WINDOW_SCORES_H
#define RANKING_WINDOW_SCORES_H

#include "common/scoring/scoring.h"
#include "worker/publish/catalog.h"

/* Under carry_top: the totals that a term now contributes. */
typedef struct Leaders
{
	Text chunk; /* for live audiences, the result of audience_leaders */
	bool is_stale;
} Leaders;

typedef struct WindowScores
{
	MemoryContext context;
	RankingId id;
	Catalog *catalog; /* of the board's items, of the list's groups, or of the audiences */
	struct LiveAudiences *audiences; /* NULL for the list's own sets */
	uint64 serial;                   /* tells it from earlier scores of the same ranking */
	Formula formula;
	Leaders leaders[CARRY_DEPTH + 1]; /* by term; only hours and days carry */
	bool loaded;                      /* every stored chunk has been added */
	bool upcoming;                    /* the window has yet to open */

	/*
	 * A cell's mark is 0 if the item has not been sent to Redis, and otherwise one more than the
	 * profile that it had then. Changes are tracked from the first time that the window is sent.
	 */
	Column column;
	Column members; /* of the groups, if the list ranks those */

	/* While it is loaded again for new settings: each item's old score, or NaN if it had none. */
	double *old_scores;
	uint32 old_score_count;

	/* The tracked changes come from new settings, so they must not be seen one at a time. */
	bool rescored;
} WindowScores;

/* The grouping is NULL unless the list ranks groups. */
extern WindowScores *window_scores_create(MemoryContext parent, RankingId id, Catalog *catalog,
                                          const Grouping *grouping, uint64 serial);

/* Makes the chunks of a stored window count here, if they have a part in these scores. */
extern void window_scores_take_part(WindowScores *scores, Window stored, Scoring *scoring);

/* Takes on the list's new settings. If they change its scores, it must be loaded again. */
extern void window_scores_follow_list(WindowScores *scores, const RankingList *list);
extern void window_scores_finish_loading(WindowScores *scores);

extern bool window_scores_have_stale_leaders(const WindowScores *scores);
extern void window_scores_replace_leaders(WindowScores *scores, int term, Text leaders);

/* Tracks an item as changed, although its score is the same. */
extern void window_scores_touch(WindowScores *scores, uint32 item);

/* Moves one of the board's items from one of the list's groups to another. */
extern void window_scores_regroup(WindowScores *scores, uint32 item, uint32 from, uint32 to);

/* Flags the profiles of its catalog that the cells still refer to. */
extern void window_scores_flag_profiles(const WindowScores *scores, bool *needed);

/*
 * For freeing the unused entries of a catalog, which need not be one that it refers to. The second
 * takes the result of catalog_renumber_items, and the number of entries before that.
 */
extern void window_scores_flag_items(WindowScores *scores, const Catalog *catalog, bool *needed);
extern void window_scores_renumber(WindowScores *scores, const Catalog *catalog,
                                   const uint32 *numbers, uint32 old_count);

#endif
