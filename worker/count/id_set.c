/*
 * Open addressing, in shards that each have a lock.
 *
 * Shards grow by half and at different times. That keeps each pause short, and the memory near 18
 * bytes a fingerprint, where one doubling table would need up to 45. When many more fingerprints
 * are expected, the shards take larger steps towards that size.
 *
 * Taking a lock for each fingerprint would cost more than the lookup. So callers bring many at a
 * time, which are grouped by shard.
 */
#include "postgres.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/heap.h"
#include "common/base/items.h"
#include "common/base/thread.h"
#include "worker/count/id_set.h"

#define SHARDS 32
#define FIRST_CAPACITY 160
#define END_OF_LIST PG_UINT32_MAX
#define STORED_IDS_AT_ONCE 1024

/*
 * The events of one message may share an identity and differ in their measures. Each is then
 * remembered, in one run of slots, so past this many a last one stands for any.
 */
#define MAX_VARIANTS 8

/* An expectation may be wrong, so no shard grows by more than this factor at once. */
#define MAX_GROWTH 32

/* The lock guards the rest. The atomic fields may also be read without it, to prefetch or count. */
typedef struct Shard
{
	pthread_mutex_t lock;
	Fingerprint *_Atomic slots;
	_Atomic uint32 capacity;
	_Atomic uint32 count;
	char padding[PG_CACHE_LINE_SIZE];
} Shard;

struct IdSet
{
	Shard shards[SHARDS];
	_Atomic int64 expected;
};

/* A locked shard's fields, as plain values. */
typedef struct Slots
{
	Fingerprint *slots;
	uint32 capacity;
	uint32 count;
} Slots;

/* The checks of one call that fall in one shard, linked in order. */
typedef struct CheckList
{
	uint32 first;
	uint32 length;
} CheckList;

typedef void (*ShardVisitor)(Slots *shard, IdCheck *checks, uint32 first);

Fingerprint
fingerprint_of(Text id, int signal, LineHashes lines, uint64 seed)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(id.data, id.length, seed);
	XXH128_canonical_t bytes;
	Fingerprint fingerprint;
	uint64 rest = hash.low64 >> 48;
	uint64 measures = lines.measures >> 48;

	hash.high64 += lines.items + signal * UINT64CONST(0x9E3779B97F4A7C15);
	hash.low64 = (rest != 0 ? rest : PG_UINT16_MAX) << 48 | Max(measures, ANY_MEASURES + 1) << 32;
	XXH128_canonicalFromHash(&bytes, hash);
	memcpy(&fingerprint, &bytes, sizeof(fingerprint));
	return fingerprint;
}

IdSet *
id_set_create(void)
{
	IdSet *set = heap_alloc(sizeof(IdSet));

	for (int i = 0; i < SHARDS; i++)
		pthread_mutex_init(&set->shards[i].lock, NULL);
	return set;
}

void
id_set_free(IdSet *set)
{
	for (int i = 0; i < SHARDS; i++)
		heap_unmap(set->shards[i].slots, set->shards[i].capacity * sizeof(Fingerprint));
	heap_free(set);
}

void
id_set_expect(IdSet *set, int64 count)
{
	set->expected = count;
}

int64
id_set_count(const IdSet *set)
{
	int64 count = 0;

	for (int i = 0; i < SHARDS; i++)
		count += set->shards[i].count;
	return count;
}

/* Slots are in order of place, so that growing reads and writes memory in order. */
static inline uint32
home_of(const Slots *shard, Fingerprint fingerprint)
{
	return (uint64) fingerprint.place * shard->capacity >> 32;
}

static inline uint32
step(const Slots *shard, uint32 position)
{
	return position + 1 == shard->capacity ? 0 : position + 1;
}

static inline bool
same_identity(Fingerprint a, Fingerprint b)
{
	return a.rest == b.rest && a.place == b.place && a.shard == b.shard;
}

/* The slot that holds the fingerprint, or the empty one where it would go. */
static inline Fingerprint *
probe(const Slots *shard, Fingerprint wanted)
{
	for (uint32 position = home_of(shard, wanted);; position = step(shard, position))
	{
		Fingerprint *slot = &shard->slots[position];

		if (slot->rest == 0 || (same_identity(*slot, wanted) && slot->measures == wanted.measures))
			return slot;
	}
}

/* Each shard gets its own share of spare room, so that they still fill at different times. */
static uint32
next_capacity(const Slots *shard, int number, int64 expected, uint32 more)
{
	int64 wanted = expected / SHARDS * (80 + number) / 64;
	int64 needed = ((int64) shard->count + more) / 4 * 5 + 5;

	needed = Max(needed, Max(shard->capacity, FIRST_CAPACITY + number));
	while (wanted > MAX_GROWTH * needed)
		wanted /= MAX_GROWTH / 2;
	return Max(wanted, needed + needed / 2);
}

static pg_noinline bool
grow(Slots *shard, uint32 capacity)
{
	Slots grown = {heap_map(capacity * sizeof(Fingerprint)), capacity, shard->count};

	if (grown.slots == NULL)
		return false;
	for (uint32 i = 0; i < shard->capacity; i++)
		if (shard->slots[i].rest != 0)
			*probe(&grown, shard->slots[i]) = shard->slots[i];
	heap_unmap(shard->slots, shard->capacity * sizeof(Fingerprint));
	*shard = grown;
	return true;
}

static inline Slots
slots_of(const Shard *shard)
{
	return (Slots){atomic_load_explicit(&shard->slots, memory_order_relaxed),
	               atomic_load_explicit(&shard->capacity, memory_order_relaxed),
	               atomic_load_explicit(&shard->count, memory_order_relaxed)};
}

/* This takes no lock. If the shard grows meanwhile, the wrong address does no harm. */
static inline void
prefetch(const Shard *shard, const IdCheck *checks, uint32 first)
{
	Slots slots = slots_of(shard);

	for (uint32 i = first; i != END_OF_LIST && slots.slots != NULL; i = checks[i].next)
	{
		const char *home = (const char *) &slots.slots[home_of(&slots, checks[i].fingerprint)];

		__builtin_prefetch(home, 1);
		__builtin_prefetch(home + 64, 1);
	}
}

/* Takes a locked shard, makes room in it for all the list, visits it and unlocks it. */
static inline void
visit_shard(IdSet *set, int number, IdCheck *checks, CheckList list, ShardVisitor visit)
{
	Shard *shard = &set->shards[number];
	Slots slots = slots_of(shard);
	bool has_room = slots.count + list.length <= slots.capacity / 5 * 4 ||
	                grow(&slots, next_capacity(&slots, number, set->expected, list.length));

	if (has_room)
		visit(&slots, checks, list.first);
	Assert(slots.count < slots.capacity);
	atomic_store_explicit(&shard->slots, slots.slots, memory_order_relaxed);
	atomic_store_explicit(&shard->capacity, slots.capacity, memory_order_relaxed);
	atomic_store_explicit(&shard->count, slots.count, memory_order_relaxed);
	pthread_mutex_unlock(&shard->lock);
	if (!has_room)
		thread_fail(ERRCODE_OUT_OF_MEMORY, "out of memory");
}

/* A shard that another thread holds is left until the others are done. */
static inline void
visit_shards(IdSet *set, IdCheck *checks, uint32 count, ShardVisitor visit)
{
	CheckList lists[SHARDS];

	for (int i = 0; i < SHARDS; i++)
		lists[i] = (CheckList){END_OF_LIST, 0};
	for (uint32 i = count; i-- > 0;)
	{
		CheckList *list = &lists[checks[i].fingerprint.shard % SHARDS];

		checks[i].next = list->first;
		*list = (CheckList){i, list->length + 1};
	}

	prefetch(&set->shards[0], checks, lists[0].first);
	for (int i = 0; i < SHARDS; i++)
	{
		if (i + 1 < SHARDS)
			prefetch(&set->shards[i + 1], checks, lists[i + 1].first);
		if (lists[i].length == 0 || pthread_mutex_trylock(&set->shards[i].lock) != 0)
			continue;
		visit_shard(set, i, checks, lists[i], visit);
		lists[i].length = 0;
	}
	for (int i = 0; i < SHARDS; i++)
	{
		if (lists[i].length == 0)
			continue;
		pthread_mutex_lock(&set->shards[i].lock);
		visit_shard(set, i, checks, lists[i], visit);
	}
}

/* Like probe, but ANY_MEASURES matches too, and it counts the slots with other measures. */
static inline Fingerprint *
find_match(const Slots *shard, Fingerprint wanted, int *variants)
{
	*variants = 0;
	for (uint32 position = home_of(shard, wanted);; position = step(shard, position))
	{
		Fingerprint *slot = &shard->slots[position];

		if (slot->rest == 0)
			return slot;
		if (likely(!same_identity(*slot, wanted)))
			continue;
		if (slot->measures == wanted.measures || slot->measures == ANY_MEASURES)
			return slot;
		++*variants;
	}
}

static inline IdVerdict
verdict_of(const Fingerprint *match, int variants)
{
	return match->rest != 0 ? ID_DUPLICATE : variants > 0 ? ID_CHANGED : ID_NEW;
}

static inline void
fill(Slots *shard, Fingerprint *slot, Fingerprint fingerprint)
{
	*slot = fingerprint;
	shard->count++;
}

/*
 * Only an earlier message makes a duplicate, as the events of one message may share its id. So
 * these are all looked up before any is added. Returns the first check of the next message.
 */
static uint32
judge_siblings(Slots *shard, IdCheck *checks, uint32 first)
{
	uint32 end = first;
	int variants;

	for (; end != END_OF_LIST && checks[end].message == checks[first].message;
	     end = checks[end].next)
	{
		const Fingerprint *match = find_match(shard, checks[end].fingerprint, &variants);

		checks[end].verdict = verdict_of(match, variants);
	}
	for (uint32 i = first; i != end; i = checks[i].next)
	{
		if (checks[i].verdict != ID_NEW)
			continue;

		Fingerprint *match = find_match(shard, checks[i].fingerprint, &variants);

		if (variants == MAX_VARIANTS)
			checks[i].fingerprint.measures = ANY_MEASURES;
		if (match->rest != 0)
			checks[i].verdict = ID_SIBLING;
		else
			fill(shard, match, checks[i].fingerprint);
	}
	return end;
}

static void
judge_list(Slots *shard, IdCheck *checks, uint32 first)
{
	for (uint32 i = first; i != END_OF_LIST;)
	{
		IdCheck *check = &checks[i];
		int variants;

		if (unlikely(check->next != END_OF_LIST && checks[check->next].message == check->message))
		{
			i = judge_siblings(shard, checks, i);
			continue;
		}

		Fingerprint *match = find_match(shard, check->fingerprint, &variants);

		if ((check->verdict = verdict_of(match, variants)) == ID_NEW)
			fill(shard, match, check->fingerprint);
		i = check->next;
	}
}

static void
add_list(Slots *shard, IdCheck *checks, uint32 first)
{
	for (uint32 i = first; i != END_OF_LIST; i = checks[i].next)
	{
		Fingerprint *slot = probe(shard, checks[i].fingerprint);

		if (slot->rest == 0)
			fill(shard, slot, checks[i].fingerprint);
	}
}

/* Later entries of the run move back into the hole, unless that is before their home. */
static void
remove_at(Slots *shard, uint32 hole)
{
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

static void
remove_list(Slots *shard, IdCheck *checks, uint32 first)
{
	for (uint32 i = first; i != END_OF_LIST; i = checks[i].next)
	{
		const Fingerprint *slot = probe(shard, checks[i].fingerprint);

		if (slot->rest != 0)
			remove_at(shard, slot - shard->slots);
	}
}

void
id_set_check(IdSet *set, IdCheck *checks, uint32 count)
{
	visit_shards(set, checks, count, judge_list);
}

static void
visit_stored(IdSet *set, Text ids, ShardVisitor visit)
{
	IdCheck checks[STORED_IDS_AT_ONCE];
	uint32 count = 0;

	Assert(ids.length % sizeof(Fingerprint) == 0);
	for (int done = 0; done < ids.length; done += sizeof(Fingerprint))
	{
		memcpy(&checks[count].fingerprint, ids.data + done, sizeof(Fingerprint));
		if (++count == STORED_IDS_AT_ONCE)
		{
			visit_shards(set, checks, count, visit);
			count = 0;
		}
	}
	visit_shards(set, checks, count, visit);
}

void
id_set_add(IdSet *set, Text ids)
{
	visit_stored(set, ids, add_list);
}

void
id_set_remove(IdSet *set, Text ids)
{
	visit_stored(set, ids, remove_list);
}
