/*
 * The names of a board's keys in Redis.
 *
 * A set is whole if its stamp, a hash, has the board's owner, the window's id, the generation in
 * force, and a size equal to the set's. An empty set is a stamp of size 0. Every segment listed in
 * ranking._segment has a stamp in every published window.
 *
 * A window's sets are fresh while its fresh key exists, which is until five seconds after the last
 * moment at which they were known to be complete. It holds the generation, the commit sequence and
 * the revision of the board's settings that the sets reflect, separated by spaces.
 *
 * The live audiences of one kind share a fresh key, and have a set only where they have had a
 * member. Their fresh key ends with AUDIENCES_MISSING if the worker has had to leave some audiences
 * out.
 *
 * The previous, current and (from ten minutes ahead) next window of each live period are published;
 * of a rolling period, only the current one.
 */
#ifndef RANKING_KEYS_H
#define RANKING_KEYS_H

#include "common/base/text.h"
#include "common/scoring/ranking_id.h"

#define STAMP_OWNER "owner"
#define STAMP_NAME "name"
#define STAMP_GENERATION "generation"
#define STAMP_WINDOW "window"
#define STAMP_SEQUENCE "sequence"
#define STAMP_SIZE "size"

#define AUDIENCES_MISSING " partial"

/* All are allocated in the current context. An absent segment means the whole board. */
extern char *set_key(RankingId ranking, Text segment, const char *audience); /* or "" */
extern char *stamp_key(const char *set);
extern char *fresh_key(RankingId ranking, const AudienceKind *kind); /* or NULL */
extern char *lease_key(const Board *board);

/* Where a set is built before it is renamed into place. */
extern char *staging_key(const char *set, Window window);

/* How a stamp names a window: its start in Unix seconds. */
extern int64 window_stamp(Window window);

#endif
