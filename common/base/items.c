/* The item table: open addressing over a dense array of entries. */
#include "postgres.h"

#include "common/base/arrays.h"
#include "common/base/items.h"

#define FIRST_SLOTS 16
#define MAX_SPARE_BYTES 65536

typedef struct ItemBlock
{
	struct ItemBlock *older;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} ItemBlock;

void
items_init_in(ItemTable *table, MemoryContext context, Size value_size)
{
	*table = (ItemTable){
		.context = context,
		.slots = array_resize(context, NULL, 0, FIRST_SLOTS * sizeof(uint64)),
		.mask = FIRST_SLOTS - 1,
		.entry_size = sizeof(ItemKey) + TYPEALIGN(4, value_size),
	};
}

static void
free_blocks(ItemTable *table)
{
	while (table->blocks != NULL)
	{
		ItemBlock *block = table->blocks;

		table->blocks = block->older;
		array_free(table->context, block);
	}
	table->spare_bytes = table->block_bytes = 0;
}

void
items_free(ItemTable *table)
{
	free_blocks(table);
	array_free(table->context, table->slots);
	array_free(table->context, table->entries);
}

void
items_clear(ItemTable *table)
{
	if (table->count == 0)
		return;
	free_blocks(table);
	memset(table->slots, 0, ((Size) table->mask + 1) * sizeof(uint64));
	memset(table->entries, 0, table->count * table->entry_size);
	table->count = 0;
}

static void
double_slots(ItemTable *table)
{
	uint32 mask = table->mask * 2 + 1;
	uint64 *slots = array_resize(table->context, NULL, 0, ((Size) mask + 1) * sizeof(uint64));

	for (uint64 i = 0; i <= table->mask; i++)
	{
		uint64 slot = table->slots[i];
		uint32 position = (slot >> 32) & mask;

		if (slot == 0)
			continue;
		while (slots[position] != 0)
			position = (position + 1) & mask;
		slots[position] = slot;
	}
	array_free(table->context, table->slots);
	table->slots = slots;
	table->mask = mask;
}

static const char *
keep_long_item(ItemTable *table, Text item)
{
	if (table->spare_bytes < (Size) item.length)
	{
		table->spare_bytes = item.length + Min((Size) table->count * 16, MAX_SPARE_BYTES);

		ItemBlock *block =
			array_resize(table->context, NULL, 0, sizeof(ItemBlock) + table->spare_bytes);

		block->older = table->blocks;
		table->blocks = block;
		table->spare = block->bytes;
		table->block_bytes += table->spare_bytes;
	}

	char *kept = memcpy(table->spare, item.data, item.length);

	table->spare += item.length;
	table->spare_bytes -= item.length;
	return kept;
}

static pg_noinline uint32
add_entry(ItemTable *table, Text item, uint16 tag, uint32 mixed, uint32 position)
{
	uint32 number = table->count;

	if (number == table->capacity)
		table->entries = array_grow(table->context, table->entries, &table->capacity, number + 1,
		                            table->entry_size);

	ItemKey *key = items_key(table, number);

	key->length = item.length;
	key->tag = tag;
	if (item.length <= INLINE_ITEM_BYTES)
		memcpy(key->bytes, item.data, item.length);
	else
	{
		const char *kept = keep_long_item(table, item);

		memcpy(key->bytes, &kept, sizeof(kept));
	}

	table->slots[position] = (uint64) mixed << 32 | ++table->count;
	if (table->count > table->mask / 8 * 5)
		double_slots(table);
	return number;
}

/* Returns the item's number, or NO_ENTRY and the position of the empty slot where it would go. */
static inline uint32
probe(const ItemTable *table, Text item, uint16 tag, uint32 mixed, uint32 *position)
{
	for (*position = mixed & table->mask;; *position = (*position + 1) & table->mask)
	{
		uint64 slot = table->slots[*position];
		uint32 number = (uint32) slot - 1;

		if (slot == 0 || (slot >> 32 == mixed && items_key(table, number)->tag == tag &&
		                  text_equal(items_text(table, number), item)))
			return number;
	}
}

uint32
items_find(const ItemTable *table, Text item, uint16 tag, uint64 hash)
{
	uint32 position;

	return probe(table, item, tag, items_mix(tag, hash), &position);
}

uint32
items_enter(ItemTable *table, Text item, uint16 tag, uint64 hash)
{
	uint32 mixed = items_mix(tag, hash);
	uint32 position;
	uint32 number = probe(table, item, tag, mixed, &position);

	return number != NO_ENTRY ? number : add_entry(table, item, tag, mixed, position);
}
