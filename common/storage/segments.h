/*
 * The segments and hiding of items (ranking._item_copy), the log of changes to them
 * (ranking._item_change) and the list of segments (ranking._segment). All need a query scope.
 */
#ifndef RANKING_SEGMENTS_H
#define RANKING_SEGMENTS_H

#include "common/base/text.h"
#include "common/scoring/board.h"

/* An item that is not in ranking.items is not hidden and has no segments. */
typedef struct StoredItem
{
	Text item;
	bool hidden;
	int segment_count;
	const Text *segments;
} StoredItem;

typedef void (*StoredItemVisitor)(const StoredItem *item, void *context);
typedef void (*SegmentVisitor)(Text segment, void *context);

/*
 * Visits the next page of the items that are hidden or have segments, in order; pass "" for the
 * first. Returns the last one visited, in the database's encoding, or NULL if there were none.
 */
extern char *stored_items_visit_page(const Board *board, const char *after, StoredItemVisitor visit,
                                     void *context);

/* Visits all the hidden items, without their segments, or all the items that have segments. */
extern void stored_items_visit_hidden(const Board *board, StoredItemVisitor visit, void *context);
extern void stored_items_visit_members(const Board *board, StoredItemVisitor visit, void *context);

/* Deletes the oldest changes, and visits their items as they are now. Returns false if none. */
extern bool item_changes_take(const Board *board, StoredItemVisitor visit, void *context);

extern int64 item_changes_oldest(const Board *board); /* NO_ROW if there is none */
extern int64 item_changes_newest(const Board *board); /* 0 if there is none */

extern void segments_visit(const Board *board, SegmentVisitor visit, void *context);
extern bool segments_contain(const Board *board, Text segment);
extern void segments_add(const Board *board, Text segment);
extern void segments_remove(const Board *board, Text segment);

#endif
