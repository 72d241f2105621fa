/*
 * The nodes and chunks of ranking._order_chunk, as order_tree.c and order_search.c both see them.
 *
 * In format 1, a chunk's entries are a version byte and then packed entries. Its checks are a
 * version byte and the last four bytes of each entry's key, so that a search reads the entries of
 * only those chunks that have what it wants.
 */
#ifndef RANKING_ORDER_NODES_H
#define RANKING_ORDER_NODES_H

#include "utils/memutils.h"

#include "common/base/arrays.h"
#include "common/storage/order_entry.h"
#include "common/storage/query.h"

#define ORDERS_VERSION 1
#define CHECK_BYTES 4

#define FAN_OUT 16
#define MAX_DEPTH 5

typedef struct Entries
{
	OrderEntry *array;
	uint32 count;
	uint32 capacity;
} Entries;

static inline int32
first_node(int depth)
{
	return ((1 << 4 * depth) - 1) / (FAN_OUT - 1);
}

static inline int
depth_of(int32 node)
{
	int depth = 0;

	while (node >= first_node(depth + 1))
		depth++;
	return depth;
}

/* The first digits of a key, as a number. */
static inline uint32
prefix_of(const OrderKey *key, int digits)
{
	return ((uint32) key->bytes[0] << 16 | key->bytes[1] << 8 | key->bytes[2]) >> (24 - 4 * digits);
}

static inline const uint8 *
check_of(const OrderKey *key)
{
	return key->bytes + sizeof(OrderKey) - CHECK_BYTES;
}

static inline void
add_entry(Entries *entries, const OrderEntry *entry)
{
	array_reserve(CurrentMemoryContext, entries->array, entries->capacity, entries->count + 1);
	entries->array[entries->count++] = *entry;
}

static inline Unpacker
open_column(Rows rows, int64 row, int column)
{
	return unpack_begin(bytes_from_datum(rows_datum(rows, row, column)), ORDERS_VERSION, "orders");
}

/* Returns the context to go back to. */
static inline MemoryContext
begin_scratch(void)
{
	return MemoryContextSwitchTo(AllocSetContextCreate(CurrentMemoryContext, "ranking order chunks",
	                                                   ALLOCSET_DEFAULT_SIZES));
}

static inline void
end_scratch(MemoryContext caller)
{
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}

#endif
