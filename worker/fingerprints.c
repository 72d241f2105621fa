/*
 * Open addressing, in shards that grow by half and at different times. That keeps each pause short
 * and the memory near 18 bytes a fingerprint, where one doubling table would need up to 45. When
 * many more are expected, shards take larger steps towards that size.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/settings.h"
#include "common/base/arrays.h"
#include "common/base/items.h"
#include "worker/fingerprints.h"

#define SHARDS 32
#define FIRST_CAPACITY 64

/* An expectation may be wrong, so no shard grows by more than this at once. */
#define MAX_GROWTH 8

/* So many fill about a quarter of a megabyte. */
#define EXPECTED_A_MEGABYTE 14000

typedef struct Shard
{
	Fingerprint *slots;
	uint32 capacity;
	uint32 count;
} Shard;

static Shard shards[SHARDS];
static int64 most_expected;
static int64 expected;

Fingerprint
fingerprint_of(Text id, int signal, uint64 item_hashes, uint64 seed)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(id.data, id.length, seed);
	XXH128_canonical_t bytes;
	Fingerprint fingerprint;

	hash.high64 += item_hashes + signal * UINT64CONST(0x9E3779B97F4A7C15);
	if (unlikely(hash.low64 >> 32 == 0))
		hash.low64 = PG_UINT64_MAX;
	XXH128_canonicalFromHash(&bytes, hash);
	memcpy(&fingerprint, &bytes, sizeof(fingerprint));
	return fingerprint;
}

static inline Shard *
shard_of(Fingerprint fingerprint)
{
	return &shards[fingerprint.shard % SHARDS];
}

/* In order of place, so that growing reads and writes memory in order. */
static inline uint32
home_of(const Shard *shard, Fingerprint fingerprint)
{
	return (uint64) fingerprint.place * shard->capacity >> 32;
}

static inline uint32
step(const Shard *shard, uint32 position)
{
	return position + 1 == shard->capacity ? 0 : position + 1;
}

/* The slot that holds the fingerprint, or the empty one where it would go. */
static inline Fingerprint *
probe(const Shard *shard, Fingerprint wanted)
{
	for (uint32 position = home_of(shard, wanted);; position = step(shard, position))
	{
		Fingerprint *slot = &shard->slots[position];

		if (slot->rest == 0 || (slot->rest == wanted.rest && slot->place == wanted.place &&
		                        slot->shard == wanted.shard))
			return slot;
	}
}

/* A guess must not be what takes the worker to its memory limit. */
void
fingerprints_limit_memory(int64 bytes)
{
	most_expected = bytes / MEGABYTE * EXPECTED_A_MEGABYTE;
}

void
fingerprints_expect(int64 count)
{
	expected = Min(count, most_expected);
}

/* Each shard gets its own share of spare room, so that they still fill at different times. */
static uint32
next_capacity(const Shard *shard)
{
	int64 number = shard - shards;
	int64 wanted = expected / SHARDS * (84 + number) / 64;

	if (shard->capacity == 0)
		return FIRST_CAPACITY + number;
	while (wanted > (int64) MAX_GROWTH * shard->capacity)
		wanted /= MAX_GROWTH / 2;
	return Max(wanted, shard->capacity + shard->capacity / 2);
}

static pg_noinline void
grow(Shard *shard)
{
	Shard old = *shard;

	shard->capacity = next_capacity(shard);
	shard->slots = array_resize(TopMemoryContext, NULL, 0, shard->capacity * sizeof(Fingerprint));
	for (uint32 i = 0; i < old.capacity; i++)
		if (old.slots[i].rest != 0)
			*probe(shard, old.slots[i]) = old.slots[i];
	if (old.slots != NULL)
		pfree(old.slots);
}

void
fingerprints_prefetch(Fingerprint fingerprint)
{
	const Shard *shard = shard_of(fingerprint);

	if (shard->slots == NULL)
		return;

	const char *home = (const char *) &shard->slots[home_of(shard, fingerprint)];

	__builtin_prefetch(home, 1);
	__builtin_prefetch(home + 64, 1);
}

bool
fingerprints_have(Fingerprint fingerprint)
{
	const Shard *shard = shard_of(fingerprint);

	return shard->count > 0 && probe(shard, fingerprint)->rest != 0;
}

bool
fingerprints_add(Fingerprint fingerprint)
{
	Shard *shard = shard_of(fingerprint);

	if (unlikely(shard->count >= shard->capacity / 5 * 4))
		grow(shard);

	Fingerprint *slot = probe(shard, fingerprint);

	if (slot->rest != 0)
		return false;
	*slot = fingerprint;
	shard->count++;
	return true;
}

/* Later entries of the run move back into the hole, unless that is before their home. */
void
fingerprints_remove(Fingerprint fingerprint)
{
	Shard *shard = shard_of(fingerprint);

	if (!fingerprints_have(fingerprint))
		return;

	uint32 hole = probe(shard, fingerprint) - shard->slots;

	for (uint32 next = step(shard, hole); shard->slots[next].rest != 0; next = step(shard, next))
	{
		uint32 home = home_of(shard, shard->slots[next]);
		bool stays = hole < next ? hole < home && home <= next : hole < home || home <= next;

		if (!stays)
		{
			shard->slots[hole] = shard->slots[next];
			hole = next;
		}
	}
	shard->slots[hole] = (Fingerprint){0};
	shard->count--;
}

int64
fingerprints_count(void)
{
	int64 count = 0;

	for (int i = 0; i < SHARDS; i++)
		count += shards[i].count;
	return count;
}
