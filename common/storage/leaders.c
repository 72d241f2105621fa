/* Picks the items that a window carries under carry_top. */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/memutils.h"

#include "common/scoring/score.h"
#include "common/storage/standings.h"
#include "common/storage/tree.h"

typedef struct LeaderSearch
{
	ItemTable items;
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
	int order = score_compare(&search->own.cells[b].score, &search->own.cells[a].score);

	return order != 0 ? order
	                  : text_compare(items_text(&search->items, b), items_text(&search->items, a));
}

static void
mark_leaders(LeaderSearch *search, uint32 places)
{
	binaryheap *best = binaryheap_allocate((int) places, compare_weakness, search);

	for (uint32 item = 0; item < search->items.count; item++)
	{
		if (item < places)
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
		uint64 hash = item_hash(entry.item);
		uint32 item = items_enter(&search->items, entry.item, 0, hash);

		if (item < search->own.capacity && search->own.cells[item].mark != 0)
			totals_add(&search->leaders, &entry, hash);
	}
}

Text
leaders_chunk(const Board *board, int64 window_id)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "ranking leaders", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	LeaderSearch search = {.own.context = scratch};
	Share share = {.column = &search.own, .factor = 1};
	Scoring scoring = {board, &search.items, &share, 1};

	items_init(&search.items, 0);
	totals_init(&search.leaders);
	tree_visit_all(window_id, score_chunk, &scoring);
	mark_leaders(&search, Min((uint32) board->carry_top, search.items.count));
	tree_visit_all(window_id, gather_leaders, &search);

	MemoryContextSwitchTo(caller);

	Text chunk = totals_pack(&search.leaders);

	MemoryContextDelete(scratch);
	return chunk;
}

bool
leaders_include(const Board *board, int64 window_id, Text item)
{
	ItemTable own;
	ChunkEntry entry;

	/* Finding the leaders reads the whole window, which is needless if the item is not in it. */
	totals_init(&own);
	tree_item_totals(window_id, item, &own);
	if (own.count == 0)
		return false;

	ChunkReader leaders = chunk_open(leaders_chunk(board, window_id));

	while (chunk_next(&leaders, &entry))
		if (text_equal(entry.item, item))
			return true;
	return false;
}
