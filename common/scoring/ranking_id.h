/*
 * The value that identifies one ranking. Its scores, sets, snapshots and history are keyed by it.
 */
#ifndef RANKING_RANKING_ID_H
#define RANKING_RANKING_ID_H

#include "common/scoring/board.h"

typedef struct RankingId
{
	const Board *board;
	Window window;
} RankingId;

/* A ranking stays the same one when its board's settings change. */
static inline bool
ranking_id_equal(RankingId a, RankingId b)
{
	return a.board->id == b.board->id && window_equal(a.window, b.window);
}

#endif
