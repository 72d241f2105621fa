/* Works out a round. A cell's mark is the profile under which Redis has it, plus one, or 0. */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"

#include "common/base/arrays.h"
#include "worker/catalog.h"
#include "worker/publish/round.h"

#define PREFETCH_DISTANCE 8
#define SORTED_AT_ONCE 4096

typedef struct Freeze
{
	Round round;
	MemoryContext context;
	const bool *refill;
} Freeze;

static void
add_write(Freeze *freeze, uint32 set, uint32 item, double score)
{
	Round *round = &freeze->round;
	Text name = items_text(&ScoreboardItems, item);
	uint64 prefix = 0;

	memcpy(&prefix, name.data, Min((size_t) name.length, sizeof(prefix)));
	array_reserve(freeze->context, round->writes, round->capacity, round->count + 1);
	round->writes[round->count++] = (Write){score, pg_ntoh64(prefix), item, set};
}

static SetList
sets_of_mark(uint32 mark)
{
	return mark == 0 ? (SetList){0} : catalog_sets(mark - 1);
}

static void
remove_from_lost_sets(Freeze *freeze, uint32 item, SetList before, SetList after)
{
	for (int i = 0, kept = 0; i < before.count; i++)
	{
		uint32 set = before.sets[i];

		while (kept < after.count && after.sets[kept] < set)
			kept++;
		if ((kept == after.count || after.sets[kept] != set) && !freeze->refill[set])
			add_write(freeze, set, item, -get_float8_infinity());
	}
}

static void
freeze_cell(Freeze *freeze, Cell *cell, uint32 item)
{
	double score;
	uint32 mark = cell_ranks(cell, &score) ? catalog_profile(item) + 1 : 0;
	SetList sets = sets_of_mark(mark);

	for (int i = 0; i < sets.count; i++)
		if (cell->changed || freeze->refill[sets.sets[i]])
			add_write(freeze, sets.sets[i], item, score);
	if (mark != cell->mark)
		remove_from_lost_sets(freeze, item, sets_of_mark(cell->mark), sets);
	cell->mark = mark;
	cell->changed = false;
}

static void
freeze_changes(Freeze *freeze, Column *column)
{
	for (uint32 i = 0; i < column->change_count; i++)
	{
		uint32 ahead = column->changes[Min(i + PREFETCH_DISTANCE, column->change_count - 1)];

		__builtin_prefetch(&column->cells[ahead], 1);
		__builtin_prefetch(items_key(&ScoreboardItems, ahead));
		freeze_cell(freeze, &column->cells[column->changes[i]], column->changes[i]);
	}
}

static inline int
compare_writes(const Write *a, const Write *b)
{
	if (a->set != b->set)
		return a->set < b->set ? -1 : 1;
	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return (a->prefix < b->prefix) - (a->prefix > b->prefix);
}

#define ST_SORT sort_writes
#define ST_ELEMENT_TYPE Write
#define ST_COMPARE(a, b) compare_writes(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Moves the lesser writes of a range to its front, and returns where the others begin. */
static uint32
partition(Write *writes, uint32 first, uint32 end)
{
	Write pivot = writes[pg_prng_uint64_range(&pg_global_prng_state, first, end - 1)];

	for (;; first++, end--)
	{
		while (first < end && compare_writes(&writes[first], &pivot) < 0)
			first++;
		while (first < end && compare_writes(&writes[end - 1], &pivot) > 0)
			end--;
		if (end - first < 2)
			return end;

		Write moved = writes[first];

		writes[first] = writes[end - 1];
		writes[end - 1] = moved;
	}
}

/* A quicksort that leaves the later parts for later. */
void
round_sort(Round *round, uint32 count)
{
	while (round->sorted < Min(count, round->count))
	{
		uint32 end = round->split_count > 0 ? round->splits[round->split_count - 1] : round->count;

		if (end - round->sorted > SORTED_AT_ONCE && round->split_count < MAX_SPLITS)
			round->splits[round->split_count++] = partition(round->writes, round->sorted, end);
		else
		{
			sort_writes(round->writes + round->sorted, end - round->sorted);
			round->sorted = end;
			round->split_count -= round->split_count > 0;
		}
	}
}

Round
round_freeze(Sheet *sheet, const bool *refill, MemoryContext context)
{
	Column *column = &sheet->column;
	Freeze freeze = {.context = context, .refill = refill};

	if (memchr(refill, true, catalog_set_count()) == NULL)
		freeze_changes(&freeze, column);
	else
		for (uint32 item = 0; item < Min(column->capacity, ScoreboardItems.count); item++)
			freeze_cell(&freeze, &column->cells[item], item);

	column->change_count = 0;
	column->tracks_changes = true;
	return freeze.round;
}
