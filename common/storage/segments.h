/*
 * The segments, groups and hiding of items (ranking._item_copy), the log of changes to them
 * (ranking._item_change) and the list of segments (ranking._segment). All need a query scope.
 */
#ifndef RANKING_SEGMENTS_H
#define RANKING_SEGMENTS_H

#include "utils/jsonb.h"

#include "common/scoring/grouping.h"
#include "common/scoring/list.h"

/* An item that is not in ranking.items is not hidden, and has no segments or groups. */
typedef struct StoredItem
{
	Text item;
	bool hidden;
	int segment_count;
	const Text *segments;
	Jsonb *groups; /* may be NULL */
	int32
		list_id; /* of a change: OWN_LIST for the board's items, or the list whose group this is */
} StoredItem;

typedef void (*StoredItemVisitor)(const StoredItem *item, void *context);
typedef void (*SegmentVisitor)(Text segment, void *context);

/* Returns the item's group under a key of its groups, or a Text with no data. */
extern Text stored_item_group(const StoredItem *item, const char *key);

/*
 * Visits the next page of the rows under a name, in order; pass "" for the first. They are those in
 * a group under the key or, if that is NULL, those that are hidden or have segments. Returns the
 * last one visited, in the database's encoding, or NULL if there were none.
 */
extern char *stored_items_visit_page(const char *name, const char *key, const char *after,
                                     StoredItemVisitor visit, void *context);

/* Returns the groups of the board's items, or NULL if the list ranks no groups. */
extern Grouping *grouping_load(const RankingList *list);

/*
 * These visit what a list ranks: the hidden ones, all that have segments, the shown ones of one
 * segment, and the shown ones among some that are given. The first and third leave segments out.
 */
extern void stored_items_visit_hidden(const RankingList *list, StoredItemVisitor visit,
                                      void *context);
extern void stored_items_visit_members(const RankingList *list, StoredItemVisitor visit,
                                       void *context);
extern void stored_items_visit_segment(const RankingList *list, Text segment,
                                       StoredItemVisitor visit, void *context);
extern void stored_items_visit_given(const RankingList *list, Datum items, StoredItemVisitor visit,
                                     void *context);

/* Deletes the oldest changes, and visits their items as they are now. Returns false if none. */
extern bool item_changes_take(const Board *board, StoredItemVisitor visit, void *context);

extern int64 item_changes_oldest(const Board *board); /* NO_ROW if there is none */
extern int64 item_changes_newest(const Board *board); /* 0 if there is none */

/* A list that ranks groups has segments of its own. The others share those of OWN_LIST. */
extern void segments_visit(const Board *board, int32 list_id, SegmentVisitor visit, void *context);
extern bool segments_contain(const Board *board, int32 list_id, Text segment);
extern void segments_add(const Board *board, int32 list_id, Text segment);
extern void segments_remove(const Board *board, int32 list_id, Text segment);

#endif
