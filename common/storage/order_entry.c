/*
 * Packs entries, and cancels them against their removals.
 *
 * An entry is its key, a byte with its kind and flags, the seconds of kept_from unless it is kept
 * for good, and its body after the body's length. A removal has the key and time of its entry, and
 * the hash of that entry's body for a body.
 */
#include "postgres.h"

#include "common/base/items.h"
#include "common/storage/order_entry.h"

#define KIND_BITS 3
#define IS_REMOVAL 4
#define IS_FOR_GOOD 8

/* What an entry has in common with its removal. */
typedef struct Identity
{
	TimestampTz kept_from;
	XXH64_canonical_t body;
	OrderKey key;
	int32 kind;
} Identity;

OrderKey
order_key_of(Text id, int32 scope, uint64 seed)
{
	XXH128_canonical_t hash;
	OrderKey key;

	XXH128_canonicalFromHash(&hash, XXH3_128bits_withSeed(id.data, id.length, seed + 1 + scope));
	memcpy(&key, &hash, sizeof(key));
	return key;
}

void
entry_append(ByteBuffer *buffer, const OrderEntry *entry)
{
	bool for_good = entry->kept_from == KEPT_FOR_GOOD;

	buffer_add(buffer, &entry->key, sizeof(OrderKey));
	buffer_add_number(buffer,
	                  entry->kind | entry->is_removal * IS_REMOVAL | for_good * IS_FOR_GOOD);
	if (!for_good)
		buffer_add_signed(buffer, entry->kept_from / USECS_PER_SEC);
	buffer_add_text(buffer, entry->body);
}

static XXH64_canonical_t
hash_of_body(const OrderEntry *entry)
{
	XXH64_canonical_t hash;

	if (entry->is_removal)
		memcpy(&hash, entry->body.data, sizeof(hash));
	else
		XXH64_canonicalFromHash(&hash, item_hash(entry->body));
	return hash;
}

void
entry_append_removal(ByteBuffer *buffer, const OrderEntry *removed)
{
	XXH64_canonical_t hash = hash_of_body(removed);
	OrderEntry removal = *removed;

	Assert(!removed->is_removal);
	removal.is_removal = true;
	removal.body = (Text){(const char *) &hash, sizeof(hash)};
	entry_append(buffer, &removal);
}

Unpacker
entries_open(Text entries)
{
	const uint8 *start = (const uint8 *) (entries.length > 0 ? entries.data : "");

	return (Unpacker){start, start + entries.length, "orders"};
}

bool
entries_next(Unpacker *from, OrderEntry *entry)
{
	if (from->next == from->end)
		return false;
	memcpy(&entry->key, unpack_bytes(from, sizeof(OrderKey)).data, sizeof(OrderKey));

	uint8 flags = (uint8) unpack_number(from);

	entry->kind = flags & KIND_BITS;
	entry->is_removal = (flags & IS_REMOVAL) != 0;
	entry->kept_from =
		flags & IS_FOR_GOOD ? KEPT_FOR_GOOD : (TimestampTz) unpack_signed(from) * USECS_PER_SEC;
	entry->body = unpack_text(from);
	if (entry->is_removal && entry->body.length < (int) sizeof(XXH64_canonical_t))
		unpack_fail(from);
	return true;
}

/* How many more entries than removals there are with this one's identity. */
static int32 *
balance_of(ItemTable *balances, const OrderEntry *entry)
{
	Identity identity = {entry->kept_from, hash_of_body(entry), entry->key, entry->kind};

	return items_value(balances,
	                   items_number(balances, (Text){(const char *) &identity, sizeof(identity)}));
}

uint32
entries_cancel(OrderEntry *entries, uint32 count)
{
	bool has_removals = false;
	ItemTable balances;
	uint32 left = 0;

	for (uint32 i = 0; i < count; i++)
		has_removals |= entries[i].is_removal;
	if (!has_removals)
		return count;

	items_init(&balances, sizeof(int32));
	for (uint32 i = 0; i < count; i++)
		*balance_of(&balances, &entries[i]) += entries[i].is_removal ? -1 : 1;
	for (uint32 i = 0; i < count; i++)
	{
		int32 *balance = balance_of(&balances, &entries[i]);
		int sign = entries[i].is_removal ? -1 : 1;

		if (*balance * sign <= 0)
			continue;
		*balance -= sign;
		entries[left++] = entries[i];
	}
	items_free(&balances);
	return left;
}
