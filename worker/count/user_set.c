/*
 * Open addressing, in shards that grow by half and at different times. That keeps each pause short,
 * and the memory between 15 and 23 bytes a key.
 *
 * A record is a key's hash in eight bytes, and then two bytes that hold the signed lines above the
 * shard. Both are little-endian.
 */
#include "postgres.h"

#include <endian.h>

#include "common/base/items.h"
#include "common/storage/batch.h"
#include "worker/count/user_set.h"

#define FIRST_CAPACITY 16
#define MAX_RECORD_LINES (PG_INT16_MAX / USER_SHARDS)

/* A record's slot is asked for this many records before it is needed. */
#define LOOKAHEAD 16

typedef struct __attribute__((packed)) UserRecord
{
	uint64 hash;
	uint16 lines_and_shard;
} UserRecord;

StaticAssertDecl(sizeof(UserRecord) == USER_RECORD_BYTES, "a record has its stored size");

static inline UserKey
hash_key(Text text, uint64 seed)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(text.data, text.length, seed);

	return (UserKey){hash.high64, hash.low64 % USER_SHARDS};
}

UserKey
user_key(uint64 user, Text item)
{
	uint64 both[] = {htole64(user), htole64(XXH3_64bits_withSeed(item.data, item.length, user))};

	return hash_key((Text){(const char *) both, sizeof(both)}, 0);
}

UserKey
user_key_within(UserKey key, Text combination)
{
	UserKey within = user_key(key.hash, combination);

	within.shard ^= key.shard;
	return within;
}

static inline uint32
home_of(const UserShard *shard, uint64 hash)
{
	return (hash >> 32) * shard->capacity >> 32;
}

/* Returns the hash's slot, or the empty one where it belongs. */
static inline UserSlot *
probe(const UserShard *shard, uint64 hash)
{
	UserSlot *slot = &shard->slots[home_of(shard, hash)];
	const UserSlot *end = &shard->slots[shard->capacity];

	while (slot->hash != hash && slot->hash != 0)
		if (++slot == end)
			slot = shard->slots;
	return slot;
}

static pg_noinline void
grow(UserShard *shard, uint32 number)
{
	UserShard grown = {.count = shard->count};
	uint64 wanted = Max((uint64) shard->capacity * 3 / 2, FIRST_CAPACITY + number / 4);

	array_reserve(HEAP, grown.slots, grown.capacity, wanted);
	for (uint32 i = 0; i < shard->capacity; i++)
		if (shard->slots[i].hash != 0)
			*probe(&grown, shard->slots[i].hash) = shard->slots[i];
	heap_free(shard->slots);
	*shard = grown;
}

void
user_set_prefetch(const UserSet *set, UserKey key)
{
	const UserShard *shard = &set->shards[key.shard];

	if (shard->slots == NULL)
		return;

	const char *home = (const char *) &shard->slots[home_of(shard, key.hash)];

	__builtin_prefetch(home, 1);
	__builtin_prefetch(home + 64, 1);
}

int32
user_set_lines(const UserSet *set, UserKey key)
{
	const UserShard *shard = &set->shards[key.shard];

	return shard->slots != NULL ? probe(shard, key.hash)->lines : 0;
}

int32
user_set_add(UserSet *set, UserKey key, int32 lines)
{
	UserShard *shard = &set->shards[key.shard];

	if (unlikely(shard->count >= shard->capacity / 5 * 4))
		grow(shard, key.shard);

	UserSlot *slot = probe(shard, key.hash);
	int32 before = slot->lines;

	shard->count += slot->hash == 0;
	*slot =
		(UserSlot){key.hash, (int32) Max(Min((int64) before + lines, PG_INT32_MAX), PG_INT32_MIN)};
	return before;
}

void
user_set_free(UserSet *set)
{
	for (int i = 0; i < USER_SHARDS; i++)
		heap_free(set->shards[i].slots);
	*set = (UserSet){0};
}

void
user_records_append(ByteBuffer *records, UserKey key, int32 lines)
{
	while (lines != 0)
	{
		int32 part = Max(Min(lines, MAX_RECORD_LINES), -MAX_RECORD_LINES);
		UserRecord record = {htole64(key.hash), htole16((uint16) (part * USER_SHARDS + key.shard))};

		buffer_add(records, &record, sizeof(record));
		lines -= part;
	}
}

static inline UserKey
record_key(const UserRecord *record)
{
	return (UserKey){le64toh(record->hash), le16toh(record->lines_and_shard) % USER_SHARDS};
}

void
user_set_add_records(UserSet *set, Text records)
{
	const UserRecord *end = (const UserRecord *) (records.data + records.length);

	Assert(records.length % sizeof(UserRecord) == 0);
	for (const UserRecord *record = (const UserRecord *) records.data; record < end; record++)
	{
		UserKey key = record_key(record);

		if (end - record > LOOKAHEAD)
			user_set_prefetch(set, record_key(record + LOOKAHEAD));
		user_set_add(set, key,
		             (int16) (le16toh(record->lines_and_shard) - key.shard) / USER_SHARDS);
	}
}
