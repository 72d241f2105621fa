/*
 * A hash table of items, each with a fixed-size value beside it and a small tag as part of its key.
 * Entries are numbered in order of arrival and are not removed one by one.
 */
#ifndef RANKING_ITEMS_H
#define RANKING_ITEMS_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/base/text.h"

#define INLINE_ITEM_BYTES 12
#define NO_ENTRY PG_UINT32_MAX

/* Most items are short, and keeping those in the entry saves a cache miss. */
typedef struct ItemKey
{
	uint16 length;
	uint16 tag;
	char bytes[INLINE_ITEM_BYTES]; /* the item, or a pointer to it */
} ItemKey;

typedef struct ItemTable
{
	MemoryContext context;
	uint64 *slots; /* half of the hash above the entry's number plus one; 0 is empty */
	uint32 mask;
	uint32 count;
	uint32 capacity;
	Size entry_size;
	char *entries;
	struct ItemBlock *blocks; /* which hold the long items, newest first */
	char *spare;              /* the unused part of the newest block */
	Size spare_bytes;
	Size block_bytes;
} ItemTable;

/* Stored chunks are divided by this hash, so it must never change. */
static inline uint64
item_hash(Text item)
{
	return XXH3_64bits(item.data, item.length);
}

/* The table is freed with the context, or by items_free if that is HEAP. New values are zero. */
extern void items_init_in(ItemTable *table, MemoryContext context, Size value_size);
extern void items_free(ItemTable *table);

/* Removes every entry, and keeps the room for as many. */
extern void items_clear(ItemTable *table);

static inline void
items_init(ItemTable *table, Size value_size)
{
	items_init_in(table, CurrentMemoryContext, value_size);
}

/* Roughly the memory that its entries fill. */
static inline Size
items_bytes(const ItemTable *table)
{
	return table->count * (table->entry_size + 2 * sizeof(uint64)) + table->block_bytes;
}

/* The number of the entry, or NO_ENTRY. */
extern uint32 items_find(const ItemTable *table, Text item, uint16 tag, uint64 hash);

/* The number of the entry, which is made if it is missing. */
extern uint32 items_enter(ItemTable *table, Text item, uint16 tag, uint64 hash);

/* The same for a table that has no tags. */
static inline uint32
items_number(ItemTable *table, Text item)
{
	return items_enter(table, item, 0, item_hash(item));
}

static inline uint32
items_mix(uint16 tag, uint64 hash)
{
	return (uint32) hash + tag * 0x9E3779B1U;
}

static inline ItemKey *
items_key(const ItemTable *table, uint32 number)
{
	return (ItemKey *) (table->entries + number * table->entry_size);
}

/* Like the item's text, this moves when an entry is made. */
static inline void *
items_value(const ItemTable *table, uint32 number)
{
	return items_key(table, number) + 1;
}

static inline Text
items_text(const ItemTable *table, uint32 number)
{
	const ItemKey *key = items_key(table, number);
	Text item = {key->bytes, key->length};

	if (key->length > INLINE_ITEM_BYTES)
		memcpy(&item.data, key->bytes, sizeof(item.data));
	return item;
}

/*
 * A lookup misses the cache for the slot, for the entry and for a long item's text. Callers with
 * many lookups to make ask for each of these well ahead, in that order.
 */
static inline void
items_prefetch_slot(const ItemTable *table, uint16 tag, uint64 hash)
{
	__builtin_prefetch(&table->slots[items_mix(tag, hash) & table->mask]);
}

/* Returns the number of the entry that is most likely the item's, or NO_ENTRY. */
static inline uint32
items_prefetch_entry(const ItemTable *table, uint16 tag, uint64 hash)
{
	uint32 mixed = items_mix(tag, hash);
	uint32 position = mixed;
	uint64 slot;

	while ((slot = table->slots[position & table->mask]) != 0 && slot >> 32 != mixed)
		position++;
	if (slot == 0)
		return NO_ENTRY;

	const char *entry = (const char *) items_key(table, (uint32) slot - 1);

	__builtin_prefetch(entry, 1);
	__builtin_prefetch(entry + table->entry_size - 1, 1);
	return (uint32) slot - 1;
}

static inline void
items_prefetch_text(const ItemTable *table, uint32 number)
{
	if (table->blocks == NULL || number == NO_ENTRY)
		return;

	Text item = items_text(table, number);

	__builtin_prefetch(item.data);
	__builtin_prefetch(item.data + item.length - 1);
}

#endif
