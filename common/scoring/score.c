/* The arithmetic of scores. */
#include "postgres.h"

#include "common/base/arrays.h"
#include "common/scoring/chunk.h"
#include "common/scoring/score.h"

#define UNITS_PER_MILLIONTH ((uint64) MILLION * MILLION)

/* Entries are looked up this many at a time, so that their cache misses overlap. */
#define BLOCK_ENTRIES 64

static inline void
score_add(Score *score, int128 total, int64 coefficient)
{
	int128 low = (int128) (uint64) total * coefficient;
	int128 high = (total >> 64) * coefficient + (low >> 64);
	uint64 sum = score->low + (uint64) low;

	score->high += high + (sum < score->low);
	score->low = sum;
}

/* Rounds half up. */
static uint128
to_millionths(uint128 high, uint64 low)
{
	uint128 upper = 0;

	if (unlikely(high >= UNITS_PER_MILLIONTH))
	{
		upper = high / UNITS_PER_MILLIONTH;
		high %= UNITS_PER_MILLIONTH;
	}
	return (upper << 64) + ((high << 64 | low) + UNITS_PER_MILLIONTH / 2) / UNITS_PER_MILLIONTH;
}

static double
nearest_double(uint128 millionths)
{
	const uint64 split = UINT64CONST(10000000000000000000);
	char digits[64];

	/* Both operands are exact, so the one division rounds correctly. */
	if (likely(millionths < UINT64CONST(1) << 53))
		return (double) (int64) millionths / (double) MILLION;

	snprintf(digits, sizeof(digits), "%llu%019llue-6", (unsigned long long) (millionths / split),
	         (unsigned long long) (millionths % split));
	return strtod(digits, NULL);
}

bool
cell_ranks(const Cell *cell, double *score)
{
	const Score *exact = &cell->score;
	bool negative = exact->high < 0;
	uint128 millionths = negative ? to_millionths(~exact->high + (exact->low == 0), -exact->low)
	                              : to_millionths(exact->high, exact->low);

	*score = nearest_double(millionths);
	if (negative && millionths != 0)
		*score = -*score;
	return cell->has_line || millionths != 0;
}

void
column_note_change(Column *column, uint32 item)
{
	if (item >= column->capacity || column->cells[item].changed)
		return;
	column->cells[item].changed = true;
	array_reserve(column->context, column->changes, column->change_capacity,
	              column->change_count + 1);
	column->changes[column->change_count++] = item;
}

typedef struct Pending
{
	ChunkEntry entry;
	uint64 hash;
	int64 weight;
	uint32 item;
} Pending;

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
		pending->weight = signal->weight;
		pending->hash = item_hash(pending->entry.item);
		count++;
	}
	return count;
}

static void
find_items(const Scoring *scoring, Pending *block, int count)
{
	for (int i = 0; i < count; i++)
		items_prefetch_slot(scoring->items, 0, block[i].hash);
	for (int i = 0; i < count; i++)
		block[i].item = items_prefetch_entry(scoring->items, 0, block[i].hash);
	for (int i = 0; i < count; i++)
		items_prefetch_text(scoring->items, block[i].item);
	for (int i = 0; i < count; i++)
		block[i].item = items_enter(scoring->items, block[i].entry.item, 0, block[i].hash);
}

static void
prefetch_cells(Column *column, uint32 item_count, const Pending *block, int count)
{
	array_reserve(column->context, column->cells, column->capacity, item_count);
	for (int i = 0; i < count; i++)
	{
		const char *cell = (const char *) &column->cells[block[i].item];

		__builtin_prefetch(cell, 1);
		__builtin_prefetch(cell + sizeof(Cell) - 1, 1);
	}
}

static void
add_block(const Share *share, const Pending *block, int count)
{
	Column *column = share->column;

	for (int i = 0; i < count; i++)
	{
		Cell *cell = &column->cells[block[i].item];

		score_add(&cell->score, block[i].entry.total.sum, block[i].weight * share->factor);
		cell->has_line |= !share->carried;
		if (column->tracks_changes)
			column_note_change(column, block[i].item);
	}
}

void
score_chunk(Text chunk, void *context)
{
	const Scoring *scoring = context;
	ChunkReader reader = chunk_open(chunk);
	Pending block[BLOCK_ENTRIES];
	int count;

	while ((count = read_block(scoring, &reader, block)) > 0)
	{
		find_items(scoring, block, count);
		for (int i = 0; i < scoring->share_count; i++)
			prefetch_cells(scoring->shares[i].column, scoring->items->count, block, count);
		for (int i = 0; i < scoring->share_count; i++)
			add_block(&scoring->shares[i], block, count);
	}
}
