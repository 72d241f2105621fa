/*
 * The windows whose users are in memory: the open ones, and for a while a few that late events have
 * needed. The others are on disk only.
 *
 * A set is loaded from the stored users alone, without the journal. That is right because a set
 * gains users only once it is loaded, and is freed only while the journal is empty.
 */
#ifndef RANKING_USER_CACHE_H
#define RANKING_USER_CACHE_H

#include "common/scoring/board.h"
#include "worker/count/user_set.h"

typedef struct UserCache UserCache;

extern UserCache *user_cache_create(void);

/* How much may be loaded. */
typedef struct UserLoad
{
	int64 budget; /* the bytes that may still be read */
	bool resumes; /* it also goes on with closed windows that an earlier load left unfinished */

	/* NULL for all users. Otherwise forget the day before the first such load and after the last.
	 */
	const UserSet *wanted;
} UserLoad;

/*
 * Returns the window's users. If they are not in memory, it loads as many as it may, and returns
 * NULL unless that was all. It needs the worker lock.
 */
extern UserSet *user_cache_get(UserCache *cache, const Board *board, Window window, UserLoad *load);

/* Frees a closed day's users. None may be loaded again until the journal has been applied. */
extern void user_cache_forget(UserCache *cache, Window day);

/* Whether it has more closed days than user_cache_trim would leave. */
extern bool user_cache_is_full(const UserCache *cache);

/*
 * Frees closed windows that are idle or too many, or all closed ones if memory is short. The day
 * that begins at kept_day stays whole. The journal must be empty.
 */
extern void user_cache_trim(UserCache *cache, TimestampTz kept_day, bool memory_is_short);

#endif
