/*
 * The value that identifies one ranking. Its scores, sets, snapshots and history are keyed by it.
 */
#ifndef RANKING_RANKING_ID_H
#define RANKING_RANKING_ID_H

#include "common/base/items.h"
#include "common/scoring/list.h"

typedef struct RankingId
{
	const RankingList *list;
	Window window;
} RankingId;

/* A ranking stays the same one when its list's settings change. */
static inline bool
ranking_id_equal(RankingId a, RankingId b)
{
	return a.list->board->id == b.list->board->id && a.list->id == b.list->id &&
	       window_equal(a.window, b.window) &&
	       strcmp(audience_name(a.list->named_audience), audience_name(b.list->named_audience)) ==
	           0;
}

/* Tells apart the audiences that one list is read for. */
static inline uint64
named_audience_hash(const RankingList *list)
{
	return list->named_audience != NULL ? item_hash(text_of(list->named_audience->name)) : 0;
}

static inline uint64
ranking_id_hash(RankingId ranking)
{
	int64 parts[] = {ranking.list->board->id, ranking.list->id, ranking.window.period,
	                 ranking.window.start, (int64) named_audience_hash(ranking.list)};

	return item_hash((Text){(const char *) parts, sizeof(parts)});
}

/* Returns the same ranking one step earlier. */
static inline RankingId
ranking_id_before(RankingId ranking)
{
	ranking.window = window_before(ranking.list->board->zone, ranking.window);
	return ranking;
}

#endif
