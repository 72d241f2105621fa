/*
 * What compaction reads and writes in the trees of stored totals, which tree.h describes. All of
 * this needs a query scope.
 */
#ifndef RANKING_NODES_H
#define RANKING_NODES_H

#include "common/storage/tree.h"

/* A node whose chunks should be merged. */
typedef struct UntidyNode
{
	int64 tree_id;
	int32 node;
	bool must_descend; /* its window is quiet and it has children, so it should be left empty */
} UntidyNode;

/* What makes a node untidy. In a quiet window, so does anything but a single chunk in a leaf. */
typedef struct NodeLimits
{
	int32 bytes;          /* it holds more than this, and can have children */
	int32 chunks;         /* it has this many chunks */
	int64 quiet_sequence; /* a window is quiet if no later commit has changed it */
} NodeLimits;

/* Fills in the untidy nodes that are nearest the roots, in that order, and returns how many. */
extern int nodes_find_untidy(int32 board_id, NodeLimits limits, UntidyNode *nodes, int capacity);

/* Deletes a node's oldest chunks, up to the one that passes max_bytes, and returns them. */
extern Text *node_take_chunks(int64 tree_id, int32 node, int32 max_bytes, int *count);

extern void node_add_chunk(int64 tree_id, int32 node, Text chunk);

/* Marks the quiet windows as settled, so that nodes_find_untidy skips them until they change. */
extern void nodes_settle_windows(int32 board_id, int64 quiet_sequence);

#endif
