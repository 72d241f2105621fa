/* Weighs the entries of chunks, and adds them to cells. */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "common/scoring/chunk.h"
#include "common/scoring/scoring.h"

/* Entries are looked up this many at a time, so that their cache misses overlap. */
#define BLOCK_ENTRIES 64

/* One sum of one column that a chunk adds to. */
typedef struct Share
{
	Column *column;
	const SignalWeights *weights;
	int64 factor;
	bool is_second;
	bool counts_lines;
	const Grouping *grouping; /* set if the entries are added to their groups' cells */
} Share;

typedef struct Pending
{
	ChunkEntry entry;
	uint64 hash;
	int signal_index;
	uint32 item;
} Pending;

static void
add_share(Scoring *scoring, Share share)
{
	const Column *column = share.column;

	if (column->grouping != NULL && scoring->items != column->grouping->groups)
	{
		Share for_members = share;

		Assert(scoring->items == column->grouping->items);
		for_members.column = column->members;
		if (column->members != NULL)
			add_share(scoring, for_members);
		share.grouping = column->grouping;
	}
	array_reserve(CurrentMemoryContext, scoring->shares, scoring->share_capacity,
	              scoring->share_count + 1);
	scoring->shares[scoring->share_count++] = share;
}

void
scoring_add_term(Scoring *scoring, Column *column, Term term)
{
	const RankingList *list = column->list;

	add_share(scoring,
	          (Share){column, list->weights, term.factor, .is_second = term.kind == TERM_EXPECTED,
	                  .counts_lines = term.kind == TERM_OWN});
	if (term.kind == TERM_OWN && list_has_second_sum(list) && list->rising == 0)
		add_share(scoring, (Share){column, list->per != NULL ? list->per : list->weights,
		                           term.factor, .is_second = true});
}

static int
read_block(const Scoring *scoring, ChunkReader *reader, Pending *block)
{
	int count = 0;

	while (count < BLOCK_ENTRIES && chunk_next(reader, &block[count].entry))
	{
		Pending *pending = &block[count];
		const Signal *signal = board_signal(scoring->board, pending->entry.signal);

		if (signal == NULL)
			continue;
		pending->signal_index = (int) (signal - scoring->board->signals);

		/* A list of best sellers need not look up the many items that were only viewed. */
		for (uint32 i = 0; i < scoring->share_count; i++)
			if (scoring->shares[i].weights[pending->signal_index].measures != 0)
			{
				pending->hash = item_hash(pending->entry.item);
				count++;
				break;
			}
	}
	return count;
}

static void
find_items(const Scoring *scoring, Pending *block, int count)
{
	for (int i = 0; i < count; i++)
		items_prefetch_slot(scoring->items, scoring->tag, block[i].hash);
	for (int i = 0; i < count; i++)
		block[i].item = items_prefetch_entry(scoring->items, scoring->tag, block[i].hash);
	for (int i = 0; i < count; i++)
		items_prefetch_text(scoring->items, block[i].item);
	for (int i = 0; i < count; i++)
		block[i].item =
			items_enter(scoring->items, block[i].entry.item, scoring->tag, block[i].hash);
}

static void
prefetch_cells(const Scoring *scoring, const Share *share, const Pending *block, int count)
{
	const Grouping *grouping = share->grouping;
	Column *column = share->column;

	column_reserve(column, (grouping != NULL ? grouping->groups : scoring->items)->count);
	for (int i = 0; i < count; i++)
	{
		uint32 item = block[i].item;

		if (share->weights[block[i].signal_index].measures == 0)
			continue;
		if (grouping != NULL && item < grouping->capacity)
			__builtin_prefetch(&grouping->group_of[item]);
		if (grouping != NULL)
			continue;
		__builtin_prefetch(&column->cells[item], 1);
		__builtin_prefetch((const char *) &column->cells[item + 1] - 1, 1);
		if (share->is_second)
			__builtin_prefetch(&column->seconds[item], 1);
	}
}

static inline int128
millionths_of(const Total *total, Measure measure)
{
	switch (measure)
	{
		case MEASURE_TOTAL:
			return total->sum;
		case MEASURE_LINES:
			return (int128) total->lines * MILLION;
		case MEASURE_QUANTITY:
			return total->quantity;
		case MEASURE_AMOUNT:
			return total->amount;
		case MEASURE_PEOPLE:
			return (int128) total->people * MILLION;
	}
	pg_unreachable();
}

static inline void
add_entry(const Share *share, const Pending *pending)
{
	const SignalWeights *weights = &share->weights[pending->signal_index];
	const Total *total = &pending->entry.total;
	Column *column = share->column;
	uint32 number =
		share->grouping != NULL ? grouping_find(share->grouping, pending->item) : pending->item;

	if (weights->measures == 0 || number == NO_GROUP)
		return;

	Score *sum = share->is_second ? &column->seconds[number] : &column->cells[number].sum;

	for (uint64 left = weights->measures; left != 0; left &= left - 1)
	{
		Measure measure = pg_rightmost_one_pos64(left);

		score_add_product(sum, millionths_of(total, measure), weights->of[measure] * share->factor);
	}
	if (share->counts_lines)
		column->cells[number].lines += (uint32) total->lines;
	if (column->tracks_changes)
		column_note_change(column, number);
}

void
score_chunk(Text chunk, void *context)
{
	const Scoring *scoring = context;
	const Share *end = scoring->shares + scoring->share_count;
	ChunkReader reader = chunk_open(chunk);
	Pending block[BLOCK_ENTRIES];
	int count;

	while ((count = read_block(scoring, &reader, block)) > 0)
	{
		find_items(scoring, block, count);
		for (const Share *share = scoring->shares; share < end; share++)
			prefetch_cells(scoring, share, block, count);
		for (const Share *share = scoring->shares; share < end; share++)
			for (int i = 0; i < count; i++)
				add_entry(share, &block[i]);
	}
}
