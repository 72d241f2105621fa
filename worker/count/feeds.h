/*
 * Follows how far the feeds have been drained. These are the two tables that backends append to for
 * the worker: the inbox, and the log of changes to items.
 */
#ifndef RANKING_FEEDS_H
#define RANKING_FEEDS_H

#include "common/storage/query.h"
#include "common/storage/shared.h"

typedef struct Feed
{
	int64 marked;     /* the newest row when it was last looked at */
	int64 oldest;     /* of the rows left by the last drain, or NO_ROW */
	int64 stopped_at; /* like oldest, but not reset when the table is looked at */
	int64 drains;     /* how many have taken rows */
} Feed;

typedef struct Feeds
{
	BoardSlot *slot;
	Feed inbox;
	Feed items;
} Feeds;

/* Takes what a look at the table found: 0 for no rows, or else an id that none is above. */
static inline void
feed_mark(Feed *feed, int64 newest)
{
	feed->marked = newest;
	feed->oldest = newest > 0 ? 0 : NO_ROW;
}

static inline void
feed_note_drain(Feed *feed, int64 oldest_left)
{
	feed->drains += oldest_left == NO_ROW || oldest_left != feed->stopped_at;
	feed->oldest = feed->stopped_at = oldest_left;
}

static inline Work
feed_work(const Feed *feed)
{
	return (Work){feed->oldest != NO_ROW, feed->drains};
}

/* Whether rows are waiting, as far as is known. */
static inline bool
feeds_have_rows(const Feeds *feeds)
{
	return feeds->inbox.oldest != NO_ROW || feeds->items.oldest != NO_ROW ||
	       pg_atomic_read_u64(&feeds->slot->feeds_seen) != pg_atomic_read_u64(&feeds->slot->feeds);
}

/* Whether all the rows that were there at the last look have been taken. */
static inline bool
feeds_reached_marks(const Feeds *feeds)
{
	return feeds->inbox.oldest > feeds->inbox.marked && feeds->items.oldest > feeds->items.marked;
}

#endif
