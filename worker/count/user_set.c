/*
 * Open addressing, in shards that grow by half and at different times. That keeps each pause short,
 * and the memory between 15 and 23 bytes a key. Keys are compared a group at a time, because most
 * of the cost of probing slot by slot is in branches that can't be predicted.
 *
 * A record is a key's hash in eight bytes, and then two bytes that hold the signed lines above the
 * shard. Both are little-endian.
 */
#include "postgres.h"

#include <endian.h>

#include "common/base/items.h"
#include "common/storage/batch.h"
#include "worker/count/user_set.h"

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

static inline UserGroup *
next_group(const UserShard *shard, UserGroup *group)
{
	return group + 1 < shard->groups + shard->group_count ? group + 1 : shard->groups;
}

/* Returns the group, and sets the place in it, where the hash is or else belongs. */
static inline UserGroup *
probe(const UserShard *shard, uint64 hash, uint32 *place)
{
	for (UserGroup *group = user_shard_home(shard, hash);; group = next_group(shard, group))
	{
		uint32 matches = 1U << group->count;

#pragma GCC unroll 5
		for (int i = 0; i < GROUP_KEYS; i++)
			matches |= (uint32) (group->hashes[i] == hash) << i;
		*place = __builtin_ctz(matches);
		if (likely(*place < GROUP_KEYS))
			return group;
	}
}

static inline void
move_group(UserShard *shard, const UserGroup *from)
{
	for (uint32 i = 0; i < from->count; i++)
	{
		UserGroup *group = user_shard_home(shard, from->hashes[i]);

		while (unlikely(group->count == GROUP_KEYS))
			group = next_group(shard, group);
		group->hashes[group->count] = from->hashes[i];
		group->lines[group->count++] = from->lines[i];
	}
	shard->room -= from->count;
}

static pg_noinline void
grow(UserShard *shard, uint32 number)
{
	uint64 groups =
		shard->group_count == 0 ? 2 : Max((uint64) shard->group_count * 3 / 2, 16 + number / 4);
	Size bytes = (groups + 1) * sizeof(UserGroup);
	UserShard grown = {
		.block = heap_alloc(bytes), .group_count = groups, .room = groups * GROUP_KEYS * 17 / 20};

	heap_prefer_huge_pages(grown.block, bytes);
	grown.groups = (UserGroup *) TYPEALIGN(sizeof(UserGroup), grown.block);
	for (uint32 i = 0; i < shard->group_count; i++)
		move_group(&grown, &shard->groups[i]);
	heap_free(shard->block);
	*shard = grown;
}

int32
user_set_lines(const UserSet *set, UserKey key)
{
	const UserShard *shard = &set->shards[key.shard];
	uint32 place;

	if (shard->groups == NULL)
		return 0;

	const UserGroup *group = probe(shard, key.hash, &place);

	return group->lines[place];
}

int32
user_set_add(UserSet *set, UserKey key, int32 lines)
{
	UserShard *shard = &set->shards[key.shard];
	uint32 place;

	if (unlikely(shard->room == 0))
		grow(shard, key.shard);

	UserGroup *group = probe(shard, key.hash, &place);
	int32 before = group->lines[place];
	bool is_new = place == group->count;

	group->hashes[place] = key.hash;
	group->lines[place] = (int32) Max(Min((int64) before + lines, PG_INT32_MAX), PG_INT32_MIN);
	group->count += is_new;
	shard->room -= is_new;
	return before;
}

void
user_set_free(UserSet *set)
{
	for (int i = 0; i < USER_SHARDS; i++)
		heap_free(set->shards[i].block);
	*set = (UserSet){0};
}

void
user_records_append(ByteBuffer *records, UserKey key, int32 lines)
{
	UserRecord record = {htole64(key.hash), htole16((uint16) (lines * USER_SHARDS + key.shard))};

	Assert(abs(lines) <= MAX_RECORD_LINES);
	buffer_add(records, &record, sizeof(record));
}

static inline UserKey
record_key(const UserRecord *record)
{
	return (UserKey){le64toh(record->hash), le16toh(record->lines_and_shard) % USER_SHARDS};
}

static inline void
add_record(UserSet *set, const UserRecord *record)
{
	UserKey key = record_key(record);

	user_set_add(set, key, (int16) (le16toh(record->lines_and_shard) - key.shard) / USER_SHARDS);
}

void
user_set_add_records(UserSet *set, Text records)
{
	const UserRecord *end = (const UserRecord *) (records.data + records.length);

	Assert(records.length % sizeof(UserRecord) == 0);
	for (const UserRecord *record = (const UserRecord *) records.data; record < end; record++)
	{
		if (end - record > USER_LOOKAHEAD)
			user_set_prefetch(set, record_key(record + USER_LOOKAHEAD));
		add_record(set, record);
	}
}

void
user_set_add_wanted_records(UserSet *set, Text records, const UserSet *wanted)
{
	const UserRecord *end = (const UserRecord *) (records.data + records.length);

	for (const UserRecord *record = (const UserRecord *) records.data; record < end; record++)
		if (user_set_lines(wanted, user_key_for_any_signal(record_key(record))) != 0)
			add_record(set, record);
}
