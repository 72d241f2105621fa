/* Picks the items that a window carries under carry_top. */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/memutils.h"

#include "common/scoring/scoring.h"
#include "common/storage/leaders.h"
#include "common/storage/tree.h"

typedef struct LeaderSearch
{
	ItemTable *items;
	const ItemTable *names; /* of the items or, if the list ranks those, the groups */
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
	const LeaderSearch *search = context;
	uint32 a = DatumGetUInt32(first);
	uint32 b = DatumGetUInt32(second);
	int order = score_compare(&search->own.cells[b].sum, &search->own.cells[a].sum);

	return order != 0 ? order
	                  : text_compare(items_text(search->names, b), items_text(search->names, a));
}

static void
mark_leaders(LeaderSearch *search, uint32 places)
{
	binaryheap *best = binaryheap_allocate((int) places, compare_weakness, search);

	for (uint32 item = 0; item < search->names->count; item++)
	{
		if (column_is_blank(&search->own, item))
			continue;
		if (best->bh_size < (int) places)
			binaryheap_add(best, UInt32GetDatum(item));
		else if (compare_weakness(binaryheap_first(best), UInt32GetDatum(item), search) > 0)
			binaryheap_replace_first(best, UInt32GetDatum(item));
	}
	while (!binaryheap_empty(best))
		search->own.cells[DatumGetUInt32(binaryheap_remove_first(best))].mark = 1;
}

static void
gather_leaders(Text chunk, void *context)
{
	LeaderSearch *search = context;
	ChunkReader reader = chunk_open(chunk);
	ChunkEntry entry;

	while (chunk_next(&reader, &entry))
	{
		uint32 number = items_find(search->items, entry.item, 0, item_hash(entry.item));

		if (search->own.grouping != NULL)
			number = grouping_find(search->own.grouping, number);
		if (number >= search->own.capacity || search->own.cells[number].mark == 0)
			continue;
		entry.item = items_text(search->names, number);
		totals_add(&search->leaders, &entry, item_hash(entry.item));
	}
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
	search.names = column_names(&search.own, search.items);
	scoring_add_term(&scoring, &search.own, (Term){.factor = 1, .kind = TERM_OWN});
	tree_visit_all(window_id, score_chunk, &scoring);
	mark_leaders(&search, Min((uint32) list->carry_top, search.names->count));
	tree_visit_all(window_id, gather_leaders, &search);

	MemoryContextSwitchTo(caller);

	Text chunk = totals_pack(&search.leaders);

	MemoryContextDelete(scratch);
	return chunk;
}

static bool
has_totals(int64 window_id, Text item)
{
	ItemTable own;

	totals_init(&own);
	tree_item_totals(window_id, item, &own);
	return own.count > 0;
}

bool
leaders_include(RankingId ranking, const Grouping *grouping, int64 window_id, Text name)
{
	ChunkEntry entry;

	/* Finding the leaders reads the whole window, which is needless if the item is not in it. */
	if (grouping == NULL && !has_totals(window_id, name))
		return false;

	ChunkReader leaders = chunk_open(leaders_chunk(ranking, grouping, window_id));

	while (chunk_next(&leaders, &entry))
		if (text_equal(entry.item, name))
			return true;
	return false;
}
