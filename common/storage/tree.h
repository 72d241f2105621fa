/*
 * Reads and appends to a stored window's totals.
 *
 * They are the sum of its chunks, which hang in a tree. A commit appends to the root; compaction
 * merges a node's chunks and, once they are large, deals them among its sixteen children by item
 * hash. So writing is an append, and one item is found by reading one path. Nodes are numbered as
 * in a heap.
 *
 * On a board with attributes, a window has a second tree of the same shape, whose nodes hold
 * breakdowns in place of chunks. All of this needs a query scope, and reads under the active
 * snapshot.
 */
#ifndef RANKING_TREE_H
#define RANKING_TREE_H

#include "nodes/pg_list.h"

#include "common/scoring/audience.h"
#include "common/scoring/breakdown.h"

#define TREE_ROOT 0
#define TREE_FANOUT 16
#define TREE_MAX_DEPTH 6

/* A window's id is also that of its first tree. These take and give ids of trees. */
static inline int64
breakdown_tree(int64 window_id)
{
	return -window_id;
}

static inline bool
tree_holds_breakdowns(int64 tree_id)
{
	return tree_id < 0;
}

/* Returns the id in ranking._window of a stored window, or 0 if nothing is stored for it. */
extern int64 tree_find(const Board *board, Window window);

extern TimestampTz tree_window_start(int64 window_id);

/* Returns the ids of every board's stored windows. */
extern int64 *tree_window_ids(int64 *count);

/* Appends a chunk to the root of each of these windows, which it adds if they are new. */
extern void tree_append(const Board *board, const Window *windows, int count, Text chunk,
                        bool recorded, int64 sequence);

/* Appends a breakdown to windows that tree_append has just added to. */
extern void tree_append_breakdown(const Board *board, const Window *windows, int count,
                                  Text breakdown);

/* Chunks may hold entries of dropped signals, and several entries for one item and signal. */
typedef void (*ChunkVisitor)(Text chunk, void *context);

extern void tree_visit_all(int64 window_id, ChunkVisitor visit, void *context);

/* Visits the chunks of an audience or, if that is NULL, of the whole board. */
extern void tree_visit_audience(int64 window_id, const Audience *audience, ChunkVisitor visit,
                                void *context);

/* Adds one item's totals, or every item's, to a table made by totals_init. The audience may be
 * NULL. */
extern void tree_item_totals(int64 window_id, const Audience *audience, Text item,
                             ItemTable *totals);
extern void tree_totals(int64 window_id, const Audience *audience, ItemTable *totals);

typedef struct ChunkAddress
{
	int64 window_id;
	int32 node;
	int64 id;
} ChunkAddress;

/* These two read a window one chunk at a time. The list holds ChunkAddress pointers. */
extern List *tree_list(int64 window_id);
extern void tree_visit(const ChunkAddress *address, ChunkVisitor visit, void *context);

extern int tree_depth(int32 node);
extern int32 tree_child(int32 node, int depth, uint64 hash);

#endif
