/* One window's users in memory: how many lines each has of each item and signal. */
#ifndef RANKING_USER_SET_H
#define RANKING_USER_SET_H

#include "common/base/packing.h"

#define USER_SHARDS 32
#define GROUP_KEYS 5
#define MAX_RECORD_LINES (PG_INT16_MAX / USER_SHARDS)

/* How many keys ahead to prefetch. */
#define USER_LOOKAHEAD 12

/* 69 bits of a keyed hash of a user and an item. */
typedef struct UserKey
{
	uint64 hash;
	uint32 shard;
} UserKey;

/* One cache line. A key that finds its group full goes to the next. */
typedef struct UserGroup
{
	uint64 hashes[GROUP_KEYS];
	int32 lines[GROUP_KEYS];
	uint32 count;
} UserGroup;

typedef struct UserShard
{
	UserGroup *groups; /* within the block, aligned */
	void *block;
	uint32 group_count;
	uint32 room; /* for so many more keys, before it grows */
} UserShard;

/* Zero it to begin. Its memory is from the heap. */
typedef struct UserSet
{
	UserShard shards[USER_SHARDS];
} UserSet;

/* Stored users depend on these three, so they must never change. */
extern UserKey user_key(uint64 user, Text item);
extern UserKey user_key_within(UserKey key, Text combination);

/* The keys of one user and item are neighbours in a set, so one prefetch serves them all. */
static inline UserKey
user_key_for_signal(UserKey key, int signal)
{
	return (UserKey){key.hash ^ signal, key.shard};
}

/* Stands for all the keys of one user and item. */
static inline UserKey
user_key_for_any_signal(UserKey key)
{
	return (UserKey){key.hash | PG_INT16_MAX, key.shard};
}

static inline UserGroup *
user_shard_home(const UserShard *shard, uint64 hash)
{
	return &shard->groups[(hash >> 32) * shard->group_count >> 32];
}

/* GCC removes calls to a function that only prefetches, unless it is inlined first. */
static pg_attribute_always_inline void
user_set_prefetch(const UserSet *set, UserKey key)
{
	const UserShard *shard = &set->shards[key.shard];

	if (shard->groups == NULL)
		return;
	__builtin_prefetch(user_shard_home(shard, key.hash), 1);
	__builtin_prefetch(user_shard_home(shard, key.hash) + 1, 1);
}

extern int32 user_set_lines(const UserSet *set, UserKey key);
extern int32 user_set_add(UserSet *set, UserKey key, int32 lines); /* returns the lines before */
extern void user_set_free(UserSet *set);

/* A set is stored as the additions that made it, in records of USER_RECORD_BYTES. */
extern void user_records_append(ByteBuffer *records, UserKey key, int32 lines);
extern void user_set_add_records(UserSet *set, Text records);

/* Adds only the records whose user_key_for_any_signal is in the wanted set. */
extern void user_set_add_wanted_records(UserSet *set, Text records, const UserSet *wanted);

#endif
