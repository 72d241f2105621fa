/* Picks the items that a window carries under carry_top. */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/memutils.h"

#include "common/scoring/scoring.h"
#include "common/storage/leaders.h"
#include "common/storage/tree.h"

typedef struct Candidates
{
	const Column *own;
	const ItemTable *names; /* of the items or, if the list ranks those, the groups */
} Candidates;

typedef struct LeaderSearch
{
	ItemTable *items;
	Column own;
	ItemTable leaders; /* their totals */
} LeaderSearch;

/*
 * A binaryheap keeps its greatest element first. Here the weaker item is the greater, so that it is
 * the one replaced.
 */
static int
compare_weakness(Datum first, Datum second, void *context)
{
	const Candidates *all = context;
	uint32 a = DatumGetUInt32(first);
	uint32 b = DatumGetUInt32(second);
	int order = score_compare(&all->own->cells[b].sum, &all->own->cells[a].sum);

	return order != 0 ? order : text_compare(items_text(all->names, b), items_text(all->names, a));
}

void
leaders_mark(Column *own, const ItemTable *names, uint32 tag_count)
{
	Candidates all = {own, names};
	binaryheap **heaps = palloc(tag_count * sizeof(binaryheap *));
	int *counts = palloc0(tag_count * sizeof(int));

	for (uint32 item = 0; item < names->count; item++)
		counts[items_key(names, item)->tag]++;
	for (uint32 tag = 0; tag < tag_count; tag++)
		heaps[tag] =
			binaryheap_allocate(Min(own->list->carry_top, counts[tag]), compare_weakness, &all);
	for (uint32 item = 0; item < names->count; item++)
	{
		binaryheap *best = heaps[items_key(names, item)->tag];

		if (column_is_blank(own, item))
			continue;
		if (best->bh_size < best->bh_space)
			binaryheap_add(best, UInt32GetDatum(item));
		else if (compare_weakness(binaryheap_first(best), UInt32GetDatum(item), &all) > 0)
			binaryheap_replace_first(best, UInt32GetDatum(item));
	}
	for (uint32 tag = 0; tag < tag_count; tag++)
		while (!binaryheap_empty(heaps[tag]))
			own->cells[DatumGetUInt32(binaryheap_remove_first(heaps[tag]))].mark = 1;
}

bool
leaders_claim(const Column *own, const ItemTable *items, uint16 tag, ChunkEntry *entry)
{
	uint32 number = items_find(items, entry->item, tag, item_hash(entry->item));

	if (own->grouping != NULL)
		number = grouping_find(own->grouping, number);
	if (number >= own->capacity || own->cells[number].mark == 0)
		return false;
	entry->item = items_text(column_names(own, items), number);
	return true;
}

static void
gather_leaders(Text chunk, void *context)
{
	LeaderSearch *search = context;
	ChunkReader reader = chunk_open(chunk);
	ChunkEntry entry;

	while (chunk_next(&reader, &entry))
		if (leaders_claim(&search->own, search->items, 0, &entry))
			totals_add(&search->leaders, &entry, item_hash(entry.item));
}

Text
leaders_chunk(RankingId ranking, const Grouping *grouping, int64 window_id)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "ranking leaders", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const RankingList *list = ranking.list;
	ItemTable items;
	LeaderSearch search = {.items = grouping != NULL ? grouping->items : &items,
	                       .own = {scratch, list, grouping}};
	Scoring scoring = {list->board, search.items};

	items_init(&items, 0);
	totals_init(&search.leaders);
	scoring_add_term(&scoring, &search.own, (Term){.factor = 1, .kind = TERM_OWN});
	tree_visit_audience(window_id, list->audience, score_chunk, &scoring);
	leaders_mark(&search.own, column_names(&search.own, search.items), 1);
	tree_visit_audience(window_id, list->audience, gather_leaders, &search);

	MemoryContextSwitchTo(caller);

	Text chunk = totals_pack(&search.leaders);

	MemoryContextDelete(scratch);
	return chunk;
}

static bool
has_totals(int64 window_id, const Audience *audience, Text item)
{
	ItemTable own;

	totals_init(&own);
	tree_item_totals(window_id, audience, item, &own);
	return own.count > 0;
}

bool
leaders_include(RankingId ranking, const Grouping *grouping, int64 window_id, Text name)
{
	ChunkEntry entry;

	/* Finding the leaders reads the whole window, which is needless if the item is not in it. */
	if (grouping == NULL && !has_totals(window_id, ranking.list->audience, name))
		return false;

	ChunkReader leaders = chunk_open(leaders_chunk(ranking, grouping, window_id));

	while (chunk_next(&leaders, &entry))
		if (text_equal(entry.item, name))
			return true;
	return false;
}
