/*
 * Whether a user counts for a signal depends only on how many lines the user has of it and of its
 * partners. So sightings can come in any order, and can take lines back.
 *
 * They are checked one shard of the sets at a time. Going back and forth over the whole of a large
 * set would take twice as long, in misses of the caches and the TLB.
 */
#include "postgres.h"

#include "common/scoring/breakdown.h"
#include "worker/count/repeats.h"
#include "worker/count/sighting.h"

/* A sighting as it counts on the whole board, or else within its combination. */
typedef struct Lookup
{
	uint64 hash;
	uint32 sighting;    /* its offset */
	uint32 signal : 15; /* its place among the board's */
	uint32 in_combination : 1;
	uint32 lasting : 1;
	int32 lines : 15;
} Lookup;

typedef struct ShardLookups
{
	Lookup *lookups;
	uint32 count;
	uint32 capacity;
} ShardLookups;

/* One window's users, and the changes to its people so far. */
typedef struct WindowCorrection
{
	const Board *board;
	Text sightings;
	UserSet *users;
	ItemTable people; /* an int64 for each item and signal */
	BreakdownTally by_combination;
} WindowCorrection;

/* A user's lines of an item on each side of a pair: the signal, and then its reversals. */
typedef struct PairLines
{
	int64 lines[2];
	const Signal *first[2]; /* that has any */
} PairLines;

static inline Total
people_total(const Signal *signal, int64 people)
{
	return (Total){.sum = signal->value == VALUE_PEOPLE ? (int128) people * MILLION : 0,
	               .people = people};
}

static void
add_people(WindowCorrection *window, const Lookup *lookup, const Signal *signal, int64 people)
{
	if (signal == NULL || !signal->keeps_people)
		return;

	Unpacker from = sightings_open(window->sightings);
	Sighting sighting;

	from.next += lookup->sighting;
	sighting_next(&from, &sighting);
	if (lookup->in_combination)
		breakdown_tally_add(&window->by_combination,
		                    breakdown_tally_number(&window->by_combination, sighting.combination),
		                    &(ChunkEntry){sighting.item, signal->id, people_total(signal, people)});
	else
	{
		uint32 entry =
			items_enter(&window->people, sighting.item, signal->id, item_hash(sighting.item));

		*(int64 *) items_value(&window->people, entry) += people;
	}
}

/* Adds the lines of one of the pair's signals, which must come in order of id. */
static inline void
weigh(PairLines *pair, const Signal *signal, int64 lines)
{
	int side = signal->reverses != 0;

	if (lines <= 0)
		return;
	pair->lines[side] += lines;
	if (pair->first[side] == NULL)
		pair->first[side] = signal;
}

/*
 * The side with more lines gets the user, and both do in a tie. Of several reversals of one signal,
 * only the first that the user has gets the user, or one person could be subtracted twice.
 */
static inline const Signal *
credited(const PairLines *pair, int side)
{
	return pair->lines[side] >= pair->lines[!side] ? pair->first[side] : NULL;
}

/* Corrects the other signals of the pair. Returns the change to the people of the lookup's own. */
static int
check_in_pair(WindowCorrection *window, const Lookup *lookup, UserKey key)
{
	const Board *board = window->board;
	const Signal *own = &board->signals[lookup->signal];
	int reversed = own->reverses != 0 ? own->reverses : own->id;
	PairLines before = {0};
	PairLines after = {0};
	int own_change = 0;

	for (const Signal *signal = board->signals; signal < board->signals + board->signal_count;
	     signal++)
	{
		if (signal->id != reversed && signal->reverses != reversed)
			continue;

		UserKey each = user_key_for_signal(key, signal->id);
		int64 lines = signal == own ? user_set_add(window->users, each, lookup->lines)
		                            : user_set_lines(window->users, each);

		weigh(&before, signal, lines);
		weigh(&after, signal, signal == own ? lines + lookup->lines : lines);
	}
	for (int side = 0; side < lengthof(before.lines); side++)
	{
		const Signal *was = credited(&before, side);
		const Signal *is = credited(&after, side);

		own_change += (is == own) - (was == own);
		if (was != is && was != own)
			add_people(window, lookup, was, -1);
		if (was != is && is != own)
			add_people(window, lookup, is, 1);
	}
	return own_change;
}

static inline int
check_alone(WindowCorrection *window, const Lookup *lookup, UserKey key)
{
	int64 before = user_set_add(window->users, key, lookup->lines);

	return (before + lookup->lines > 0) - (before > 0);
}

static void
check_shard(WindowCorrection *window, const ShardLookups *list, uint32 shard)
{
	const Lookup *end = list->lookups + list->count;

	for (const Lookup *lookup = list->lookups; lookup < end; lookup++)
	{
		const Signal *signal = &window->board->signals[lookup->signal];
		UserKey key = {lookup->hash, shard};

		if (end - lookup > USER_LOOKAHEAD)
			user_set_prefetch(window->users, (UserKey){lookup[USER_LOOKAHEAD].hash, shard});

		int change = signal->reverses != 0 || signal->is_reversed
		                 ? check_in_pair(window, lookup, key)
		                 : check_alone(window, lookup, user_key_for_signal(key, signal->id));

		/* The tally has given the signal a person for each line. */
		if (change != lookup->lines)
			add_people(window, lookup, signal, change - lookup->lines);
	}
}

static inline void
add_lookup(ShardLookups *shards, Lookup lookup, UserKey key)
{
	ShardLookups *list = &shards[key.shard];

	lookup.hash = key.hash;
	array_reserve(CurrentMemoryContext, list->lookups, list->capacity, list->count + 1);
	list->lookups[list->count++] = lookup;
}

/* This is nearly always enough. Growing would copy and zero, while unused pages cost nothing. */
static void
reserve_room(Text sightings, ShardLookups *shards, ByteBuffer *records)
{
	uint32 most = sightings.length / LEAST_SIGHTING_BYTES;

	for (int i = 0; i < USER_SHARDS; i++)
	{
		shards[i].capacity = most / USER_SHARDS + 1;
		shards[i].lookups = palloc(shards[i].capacity * sizeof(Lookup));
	}
	records->capacity = most * USER_RECORD_BYTES;
	records->data = palloc(records->capacity);
}

static void
deal_sightings(const RepeatCheck *check, Text sightings, ShardLookups *shards)
{
	Unpacker from = sightings_open(sightings);
	Sighting sighting;

	for (const uint8 *start = from.next; sighting_next(&from, &sighting); start = from.next)
	{
		const Signal *signal = board_signal(check->board, sighting.signal);

		if (signal == NULL)
			continue;

		UserKey key = user_key(sighting.user, sighting.item);
		Lookup lookup = {.sighting = (const char *) start - sightings.data,
		                 .signal = signal - check->board->signals,
		                 .lasting = sighting.lasting,
		                 .lines = sighting.lines};

		add_lookup(shards, lookup, key);
		lookup.in_combination = true;
		if (sighting.combination.length > 0 &&
		    (check->is_counted == NULL || check->is_counted(check->context, sighting.combination)))
			add_lookup(shards, lookup, user_key_within(key, sighting.combination));
	}
}

/* The records go to the first buffer, or to the second if they are lasting. */
static void
record_shard(const Board *board, const ShardLookups *list, uint32 shard, ByteBuffer records[2])
{
	for (const Lookup *lookup = list->lookups; lookup < list->lookups + list->count; lookup++)
		user_records_append(
			&records[lookup->lasting],
			user_key_for_signal((UserKey){lookup->hash, shard}, board->signals[lookup->signal].id),
			lookup->lines);
}

/* Returns NULL if nothing needs correcting. */
static WindowCounts *
take_correction(WindowCorrection *correction, Window window)
{
	const ItemTable *people = &correction->people;
	ByteBuffer chunk = {CurrentMemoryContext};
	ByteBuffer breakdown = {CurrentMemoryContext};

	for (uint32 i = 0; i < people->count; i++)
	{
		const Signal *signal = board_signal(correction->board, items_key(people, i)->tag);

		chunk_append(&chunk,
		             &(ChunkEntry){items_text(people, i), signal->id,
		                           people_total(signal, *(int64 *) items_value(people, i))});
	}
	items_free(&correction->people);
	breakdown_tally_pack(&correction->by_combination, &breakdown);
	if (chunk.length + breakdown.length == 0)
		return NULL;

	WindowCounts *counts = palloc(sizeof(WindowCounts));

	*counts = (WindowCounts){.unit = window.period,
	                         .start = window.start,
	                         .alone = true,
	                         .chunk = chunk.length > 0 ? buffer_text(&chunk) : chunk_empty(),
	                         .breakdown = buffer_text(&breakdown)};
	return counts;
}

List *
repeats_correct(const RepeatCheck *check, WindowCounts *counts)
{
	WindowCorrection windows[MAX_STORED_WINDOWS] = {0};
	ByteBuffer records[] = {{CurrentMemoryContext}, {CurrentMemoryContext}};
	ShardLookups shards[USER_SHARDS] = {0};
	List *corrections = NIL;

	for (int w = 0; w < check->window_count; w++)
	{
		windows[w] = (WindowCorrection){check->board, counts->sightings, check->users[w]};
		items_init(&windows[w].people, sizeof(int64));
	}
	reserve_room(counts->sightings, shards, &records[false]);
	deal_sightings(check, counts->sightings, shards);
	for (uint32 shard = 0; shard < USER_SHARDS; shard++)
	{
		for (int w = 0; w < check->window_count; w++)
			check_shard(&windows[w], &shards[shard], shard);
		record_shard(check->board, &shards[shard], shard, records);
		pfree(shards[shard].lookups);
	}
	for (int w = 0; w < check->window_count; w++)
	{
		WindowCounts *correction = take_correction(&windows[w], check->windows[w]);

		if (correction != NULL)
			corrections = lappend(corrections, correction);
	}
	counts->users = buffer_text(&records[false]);
	counts->lasting_users = buffer_text(&records[true]);
	return corrections;
}

void
repeats_note_wanted(Text sightings, UserSet *wanted)
{
	Unpacker from = sightings_open(sightings);
	Sighting sighting;

	while (sighting_next(&from, &sighting))
	{
		UserKey key = user_key(sighting.user, sighting.item);

		user_set_add(wanted, user_key_for_any_signal(key), 1);
		if (sighting.combination.length > 0)
			user_set_add(wanted,
			             user_key_for_any_signal(user_key_within(key, sighting.combination)), 1);
	}
}
