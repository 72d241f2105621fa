/* The users that each window has had, as keyed hashes. All of this needs the worker lock. */
#ifndef RANKING_WINDOW_USERS_H
#define RANKING_WINDOW_USERS_H

#include "common/storage/batch.h"

/* Stores the counts' users once, under their shortest window, and notes that their day had events.
 */
extern void window_users_save(const Board *board, const WindowCounts *counts,
                              TimestampTz counted_at);

extern int64 window_users_bytes(const Board *board, Window day);

/* How far a window's users have been read. Zero it to begin. */
typedef struct UserCursor
{
	int pass;
	TimestampTz start;
	int64 id;
} UserCursor;

typedef void (*UserVisitor)(Text records, void *context);

/*
 * Goes on reading the users of a window, and of the shorter ones within it, while the budget of
 * bytes lasts. Returns true once it has read them all.
 */
extern bool window_users_read(const Board *board, Window window, UserCursor *cursor, int64 *budget,
                              UserVisitor visit, void *context);

/*
 * Deletes some users of the days that ended before the horizon and have had no event since, and of
 * the days whose totals have expired. Returns whether there may be more to delete.
 */
extern bool window_users_forget_some(const Board *board, TimestampTz horizon);

#endif
