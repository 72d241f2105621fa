/*
 * Stores a board's entries in ranking._order_chunk, in a tree for each kind.
 *
 * A node has sixteen children, and a key's first digits name its path. An entry may be in any node
 * on that path. So a small batch is one append to the root, and a large one is dealt straight to
 * the depth at which its pieces are small. A node that has gathered many chunks is merged, and
 * dealt among its children if it is large. Nodes are numbered level by level, so an entry only ever
 * moves to a greater number.
 *
 * Everything here needs a transaction that holds the worker lock.
 */
#ifndef RANKING_ORDER_TREE_H
#define RANKING_ORDER_TREE_H

#include "nodes/pg_list.h"

#include "common/scoring/board.h"
#include "common/storage/order_entry.h"

/* Takes a list of Text, each of which is packed entries. */
extern void order_tree_append(const Board *board, const List *packed);

/* Whether there are so many that appending them may leave nodes crowded, for a purge to merge. */
extern bool order_tree_is_bulk(const List *packed);

/* The entries that a reader sees. */
typedef struct OrderView
{
	const Board *board;
	TimestampTz horizon; /* those kept from before this have expired */
	Text journaled;      /* those that are committed, but not yet in the trees */
} OrderView;

/*
 * Visits the entries of some nodes, and returns false once there are no more. The cursor starts at
 * 0. An entry that is there throughout is visited at least once, and so may one that was removed.
 */
typedef void (*EntryVisitor)(void *context, const OrderEntry *entry);
extern bool order_tree_scan(const OrderView *view, OrderEntryKind kind, int64 *cursor,
                            EntryVisitor visit, void *context);

/*
 * Whether removals and their entries fill much of a tree, a bulk load has left it crowded, or it
 * has any entry from before a time.
 */
extern bool order_tree_needs_purge(const Board *board, OrderEntryKind kind, TimestampTz before);

/*
 * Moves some nodes' entries down towards the leaves, where removals meet their entries, and drops
 * those that have expired. The cursor and the result are as for a scan.
 */
extern bool order_tree_purge(const OrderView *view, OrderEntryKind kind, int64 *cursor);

/* The time from which a replay has yet to forget entries, or DT_NOEND. */
extern TimestampTz order_replay_load(const Board *board);
extern void order_replay_end(const Board *board);

#endif
