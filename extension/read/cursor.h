/*
 * Reads a ranking from the top, in growing pages, while its scores may be moving. No item comes
 * twice and none is skipped: one that climbs past the cursor comes next. Places and ranks count the
 * rows returned, so they never go back.
 */
#ifndef RANKING_CURSOR_H
#define RANKING_CURSOR_H

#include "extension/read/ranking.h"

#define CURSOR_ALL PG_INT32_MAX

typedef struct RankingCursor RankingCursor;

/* The cursor, and all that it reads, last as long as the current memory context. */
extern RankingCursor *cursor_open(const Ranking *ranking, int64 first_page, ReadCounts *usage);

/* NULL at the end. */
extern const Entry *cursor_next(RankingCursor *cursor);

#endif
