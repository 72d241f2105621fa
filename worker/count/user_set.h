/* One window's users in memory: how many lines each has of each item and signal. */
#ifndef RANKING_USER_SET_H
#define RANKING_USER_SET_H

#include "common/base/packing.h"

#define USER_SHARDS 32

/* 69 bits of a keyed hash of a user and an item. */
typedef struct UserKey
{
	uint64 hash;
	uint32 shard;
} UserKey;

typedef struct __attribute__((packed)) UserSlot
{
	uint64 hash; /* 0 if the slot is empty */
	int32 lines;
} UserSlot;

typedef struct UserShard
{
	UserSlot *slots;
	uint32 capacity;
	uint32 count;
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
	key.hash ^= signal;
	key.hash += key.hash == 0;
	return key;
}

extern void user_set_prefetch(const UserSet *set, UserKey key);
extern int32 user_set_lines(const UserSet *set, UserKey key);
extern int32 user_set_add(UserSet *set, UserKey key, int32 lines); /* returns the lines before */
extern void user_set_free(UserSet *set);

/* A set is stored as the additions that made it, in records of USER_RECORD_BYTES. */
extern void user_records_append(ByteBuffer *records, UserKey key, int32 lines);
extern void user_set_add_records(UserSet *set, Text records);

#endif
