/* Picks the items that a window carries under carry_top. */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "utils/memutils.h"

#include "common/scoring/score.h"
#include "common/storage/standings.h"
#include "common/storage/tree.h"

typedef struct Contest
{
	ItemTable items;
	Column own;
	ItemTable leaders; /* their totals */
} Contest;

/* The heap's first element is the one that this calls greatest: the weakest. */
static int
compare_weakness(Datum first, Datum second, void *context)
{
	const Contest *contest = context;
	uint32 a = DatumGetUInt32(first);
	uint32 b = DatumGetUInt32(second);
	int order = score_compare(&contest->own.cells[b].score, &contest->own.cells[a].score);

	return order != 0
	           ? order
	           : text_compare(items_text(&contest->items, b), items_text(&contest->items, a));
}

static void
mark_leaders(Contest *contest, uint32 places)
{
	binaryheap *best = binaryheap_allocate((int) places, compare_weakness, contest);

	for (uint32 item = 0; item < contest->items.count; item++)
	{
		if (item < places)
			binaryheap_add(best, UInt32GetDatum(item));
		else if (compare_weakness(binaryheap_first(best), UInt32GetDatum(item), contest) > 0)
			binaryheap_replace_first(best, UInt32GetDatum(item));
	}
	while (!binaryheap_empty(best))
		contest->own.cells[DatumGetUInt32(binaryheap_remove_first(best))].mark = 1;
}

static void
gather_leaders(Text chunk, void *context)
{
	Contest *contest = context;
	ChunkReader reader = chunk_open(chunk);
	ChunkEntry entry;

	while (chunk_next(&reader, &entry))
	{
		uint64 hash = item_hash(entry.item);
		uint32 item = items_enter(&contest->items, entry.item, 0, hash);

		if (item < contest->own.capacity && contest->own.cells[item].mark != 0)
			totals_add(&contest->leaders, &entry, hash);
	}
}

Text
leaders_chunk(const Board *board, int64 window_id)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "ranking leaders", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Contest contest = {.own.context = scratch};
	Share share = {.column = &contest.own, .factor = 1};
	Scoring scoring = {board, &contest.items, &share, 1};

	items_init(&contest.items, 0);
	totals_init(&contest.leaders);
	tree_visit_all(window_id, score_chunk, &scoring);
	mark_leaders(&contest, Min((uint32) board->carry_top, contest.items.count));
	tree_visit_all(window_id, gather_leaders, &contest);

	MemoryContextSwitchTo(caller);

	Text chunk = totals_pack(&contest.leaders);

	MemoryContextDelete(scratch);
	return chunk;
}
