/*
 * Whether a user counts for a signal depends only on how many lines the user has of it and of its
 * partners. So sightings can come in any order, and can take lines back.
 */
#include "postgres.h"

#include "common/scoring/breakdown.h"
#include "worker/count/repeats.h"
#include "worker/count/sighting.h"

/* Sightings are looked up this many at a time, so that their cache misses overlap. */
#define BLOCK_SIGHTINGS 32

/* A sighting as it counts on the whole board, or else within its combination. */
typedef struct Lookup
{
	Sighting sighting;
	const Signal *signal;
	UserKey key;
} Lookup;

/* One window's users, and the changes to its people so far. */
typedef struct WindowCorrection
{
	const Board *board;
	UserSet *users;
	ItemTable people; /* an int64 for each item and signal */
	BreakdownTally by_combination;
} WindowCorrection;

/* The signals of a pair that a user counts for. Either may be NULL. */
typedef struct PairCredit
{
	const Signal *signal;
	const Signal *reversal;
} PairCredit;

static inline Total
people_total(const Signal *signal, int64 people)
{
	return (Total){.sum = signal->value == VALUE_PEOPLE ? (int128) people * MILLION : 0,
	               .people = people};
}

static inline void
add_people(WindowCorrection *window, const Sighting *sighting, const Signal *signal, int64 people)
{
	if (people == 0 || signal == NULL || !signal->keeps_people)
		return;
	if (sighting->combination.length > 0)
		breakdown_tally_add(
			&window->by_combination,
			breakdown_tally_number(&window->by_combination, sighting->combination),
			&(ChunkEntry){sighting->item, signal->id, people_total(signal, people)});
	else
	{
		uint32 entry =
			items_enter(&window->people, sighting->item, signal->id, item_hash(sighting->item));

		*(int64 *) items_value(&window->people, entry) += people;
	}
}

/*
 * The side with more lines gets the user, and both do in a tie. Of several reversals of one signal,
 * only the first that the user has gets the user, or one person could be subtracted twice.
 */
static PairCredit
credit_in_pair(const WindowCorrection *window, UserKey key, int signal_id)
{
	const Board *board = window->board;
	PairCredit credit = {0};
	int64 balance = 0;

	for (const Signal *signal = board->signals; signal < board->signals + board->signal_count;
	     signal++)
	{
		if (signal->id != signal_id && signal->reverses != signal_id)
			continue;

		int32 lines = user_set_lines(window->users, user_key_for_signal(key, signal->id));
		const Signal **side = signal->id == signal_id ? &credit.signal : &credit.reversal;

		if (lines > 0 && *side == NULL)
			*side = signal;
		if (lines > 0)
			balance += signal->id == signal_id ? lines : -lines;
	}
	return (PairCredit){balance >= 0 ? credit.signal : NULL, balance <= 0 ? credit.reversal : NULL};
}

/* The tally has already given the sighting's own signal a person for each line. */
static void
check_in_pair(WindowCorrection *window, const Lookup *lookup)
{
	const Signal *own = lookup->signal;
	int signal_id = own->reverses != 0 ? own->reverses : own->id;
	PairCredit before = credit_in_pair(window, lookup->key, signal_id);

	user_set_add(window->users, user_key_for_signal(lookup->key, own->id), lookup->sighting.lines);

	PairCredit after = credit_in_pair(window, lookup->key, signal_id);
	const Signal *was[] = {before.signal, before.reversal};
	const Signal *is[] = {after.signal, after.reversal};
	int64 own_change = -(int64) lookup->sighting.lines;

	for (int side = 0; side < lengthof(was); side++)
	{
		if (was[side] == is[side])
			continue;
		own_change += (is[side] == own) - (was[side] == own);
		add_people(window, &lookup->sighting, was[side], was[side] == own ? 0 : -1);
		add_people(window, &lookup->sighting, is[side], is[side] == own ? 0 : 1);
	}
	add_people(window, &lookup->sighting, own, own_change);
}

static inline void
check_alone(WindowCorrection *window, const Lookup *lookup)
{
	int32 lines = lookup->sighting.lines;
	int64 before =
		user_set_add(window->users, user_key_for_signal(lookup->key, lookup->signal->id), lines);

	add_people(window, &lookup->sighting, lookup->signal,
	           (int64) (before + lines > 0) - (before > 0) - lines);
}

/* Returns how many lookups it has made of the next sightings: up to two of each. */
static int
read_block(const RepeatCheck *check, Unpacker *from, Lookup *block)
{
	int count = 0;
	Sighting sighting;

	while (count < BLOCK_SIGHTINGS && sighting_next(from, &sighting))
	{
		const Signal *signal = board_signal(check->board, sighting.signal);
		Text combination = sighting.combination;
		UserKey key = user_key(sighting.user, sighting.item);

		if (signal == NULL)
			continue;
		if (combination.length > 0 &&
		    (check->is_counted == NULL || check->is_counted(check->context, combination)))
			block[count++] = (Lookup){sighting, signal, user_key_within(key, combination)};
		sighting.combination.length = 0;
		block[count++] = (Lookup){sighting, signal, key};
	}
	return count;
}

static void
check_block(WindowCorrection *window, const Lookup *block, int count)
{
	for (const Lookup *lookup = block; lookup < block + count; lookup++)
		if (lookup->signal->reverses != 0 || lookup->signal->is_reversed)
			check_in_pair(window, lookup);
		else
			check_alone(window, lookup);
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
	Unpacker from = sightings_open(counts->sightings);
	Lookup block[BLOCK_SIGHTINGS + 1];
	List *corrections = NIL;

	for (int w = 0; w < check->window_count; w++)
	{
		windows[w] = (WindowCorrection){check->board, check->users[w]};
		items_init(&windows[w].people, sizeof(int64));
	}
	for (int count; (count = read_block(check, &from, block)) > 0;)
	{
		for (int w = 0; w < check->window_count; w++)
			for (int i = 0; i < count; i++)
				user_set_prefetch(check->users[w], block[i].key);
		for (const Lookup *lookup = block; lookup < block + count; lookup++)
			user_records_append(&records[lookup->sighting.lasting],
			                    user_key_for_signal(lookup->key, lookup->signal->id),
			                    lookup->sighting.lines);
		for (int w = 0; w < check->window_count; w++)
			check_block(&windows[w], block, count);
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
