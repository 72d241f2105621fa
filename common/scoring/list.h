/* A list: one way of ranking a board's totals. A board's own ranking is its first list. */
#ifndef RANKING_LIST_H
#define RANKING_LIST_H

#include "common/scoring/audience.h"

#define OWN_LIST 0 /* the id of a board's own ranking */

typedef enum Measure
{
	MEASURE_TOTAL,
	MEASURE_LINES,
	MEASURE_QUANTITY,
	MEASURE_AMOUNT,
	MEASURE_PEOPLE
} Measure;

#define MEASURE_COUNT (MEASURE_PEOPLE + 1)

/* How one signal counts. Arrays of these follow the order of the board's signals. */
typedef struct SignalWeights
{
	uint64 measures; /* a bit for each that is named, even with a weight of 0 */
	int64 of[MEASURE_COUNT];
} SignalWeights;

/* Settings that follow the board are filled in. Numbers with decimals are in millionths. */
typedef struct RankingList
{
	const Board *board;
	int32 id;
	const char *name;
	List *periods; /* the live ones, as integers */
	const SignalWeights *weights;
	int64 carry;
	int carry_top; /* 0 for all items */

	/* At most one of these three is set, and then there is no carry. */
	int64 half_life; /* in microseconds */
	int rising;
	const SignalWeights *per;

	int64 prior;
	bool has_minimum;
	int64 minimum;
	const char *group_by;   /* NULL if it ranks items */
	const char *key_prefix; /* these three are UTF-8 */
	const char *segment_prefix;
	const char *day_format;

	const Audience *audience; /* the only events that it counts, or NULL for all */
	List *live_audiences;     /* of AudienceKind */

	/* Set in a copy that is read under a name like "shop:country=KR". It narrows audience too. */
	const Audience *named_audience;
} RankingList;

/* These return NULL if the board has no such list. */
extern const RankingList *list_with_id(const Board *board, int32 id);
extern const RankingList *list_with_name(const Board *board, const char *name);

/* Returns a copy of a list for an audience, or the list itself if that is NULL. */
extern const RankingList *list_for_audience(const RankingList *list, const Audience *audience);

/* Returns the live kind that a list's named audience is of, or NULL. */
extern const AudienceKind *list_live_kind(const RankingList *list);

/* Whether two lists of one board turn the same totals into the same scores, terms apart. */
extern bool lists_score_alike(const RankingList *a, const RankingList *b);
extern bool lists_name_keys_alike(const RankingList *a, const RankingList *b);

static inline const RankingList *
board_own_list(const Board *board)
{
	return linitial(board->lists);
}

/* Returns the list under whose name ranking.items describes what this one ranks. */
static inline const RankingList *
list_of_items(const RankingList *list)
{
	return list->group_by != NULL ? list : board_own_list(list->board);
}

static inline bool
list_is_live(const RankingList *list, Period period)
{
	return list_member_int(list->periods, period);
}

static inline Period
list_default_period(const RankingList *list)
{
	return list->id == OWN_LIST ? PERIOD_DAY : linitial_int(list->periods);
}

#endif
