/* Works out the writes of an update, and sorts them. */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"

#include "common/base/arrays.h"
#include "worker/publish/write_list.h"

#define PREFETCH_DISTANCE 8
#define SORTED_AT_ONCE 4096

typedef struct Freeze
{
	WriteList list;
	MemoryContext context;
	const Catalog *catalog;
	const uint8 *needs;
} Freeze;

static void
add_write(Freeze *freeze, uint32 set, uint32 item, double score)
{
	WriteList *list = &freeze->list;
	Text name = items_text(&freeze->catalog->items, item);
	uint64 prefix = 0;

	memcpy(&prefix, name.data, Min((size_t) name.length, sizeof(prefix)));
	array_reserve(freeze->context, list->writes, list->capacity, list->count + 1);
	list->writes[list->count++] = (Write){score, pg_ntoh64(prefix), item, set};
}

static inline SetList
sets_of_mark(const Catalog *catalog, uint32 mark)
{
	return mark == 0 ? (SetList){0} : catalog_sets(catalog, mark - 1);
}

static void
remove_from_former_sets(Freeze *freeze, uint32 item, SetList before, SetList after)
{
	for (int i = 0, kept = 0; i < before.count; i++)
	{
		uint32 set = before.sets[i];

		while (kept < after.count && after.sets[kept] < set)
			kept++;
		if ((kept == after.count || after.sets[kept] != set) && freeze->needs[set] == NEED_CHANGES)
			add_write(freeze, set, item, -get_float8_infinity());
	}
}

static void
freeze_cell(Freeze *freeze, Column *column, uint32 item)
{
	Cell *cell = &column->cells[item];
	double score;
	uint32 mark =
		column_ranks(column, item, &score) ? catalog_profile(freeze->catalog, item) + 1 : 0;
	SetList sets = sets_of_mark(freeze->catalog, mark);

	for (int i = 0; i < sets.count; i++)
	{
		Assert(freeze->needs[sets.sets[i]] != NEED_NOTHING);
		if (cell->changed || freeze->needs[sets.sets[i]] == NEED_ALL_MEMBERS)
			add_write(freeze, sets.sets[i], item, score);
	}
	if (mark != cell->mark)
		remove_from_former_sets(freeze, item, sets_of_mark(freeze->catalog, cell->mark), sets);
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
		__builtin_prefetch(items_key(&freeze->catalog->items, ahead));
		freeze_cell(freeze, column, column->changes[i]);
	}
}

WriteList
write_list_freeze(WindowScores *scores, const uint8 *needs, MemoryContext context)
{
	const Catalog *catalog = scores->catalog;
	Column *column = &scores->column;
	Freeze freeze = {.context = context, .catalog = catalog, .needs = needs};

	Assert(scores->loaded);
	if (memchr(needs, NEED_ALL_MEMBERS, catalog_set_count(catalog)) == NULL)
		freeze_changes(&freeze, column);
	else
		for (uint32 item = 0; item < Min(column->capacity, catalog->items.count); item++)
			freeze_cell(&freeze, column, item);

	column->change_count = 0;
	column->tracks_changes = true;
	scores->rescored = false;
	return freeze.list;
}

static void
widen_needs(SetList list, uint8 *needs)
{
	for (int i = 0; i < list.count; i++)
		if (needs[list.sets[i]] == NEED_CHANGES)
			needs[list.sets[i]] = NEED_ALL_MEMBERS;
}

void
write_list_widen_needs(const WindowScores *scores, uint8 *needs)
{
	const Catalog *catalog = scores->catalog;
	const Column *column = &scores->column;

	for (uint32 i = 0; i < column->change_count; i++)
	{
		uint32 item = column->changes[i];

		widen_needs(catalog_sets(catalog, catalog_profile(catalog, item)), needs);
		widen_needs(sets_of_mark(catalog, column->cells[item].mark), needs);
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

/* This is a quicksort that puts off sorting the later parts until they are asked for. */
void
write_list_sort(WriteList *list, uint32 count)
{
	while (list->sorted < Min(count, list->count))
	{
		uint32 end = list->split_count > 0 ? list->splits[list->split_count - 1] : list->count;

		if (end - list->sorted > SORTED_AT_ONCE && list->split_count < MAX_SPLITS)
			list->splits[list->split_count++] = partition(list->writes, list->sorted, end);
		else
		{
			sort_writes(list->writes + list->sorted, end - list->sorted);
			list->sorted = end;
			list->split_count -= list->split_count > 0;
		}
	}
}
