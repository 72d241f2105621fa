/*
 * Exact scores, and columns of them: one cell for each entry of an item table.
 *
 * A score is linear in the totals, so it is built by adding chunks in any order. The worker adds
 * each commit's chunk as it comes; everyone else adds all that are stored.
 */
#ifndef RANKING_SCORE_H
#define RANKING_SCORE_H

#include "common/scoring/board.h"
#include "common/base/items.h"

/*
 * A score has 192 bits and is in units of 10^-18, because it is a sum of products of a total, a
 * weight and a factor, each with six decimals.
 */
typedef struct Score
{
	int128 high;
	uint64 low;
} Score;

typedef struct Cell
{
	Score score;
	uint32 mark; /* free for the column's owner to use */
	bool has_line;
	bool changed;
} Cell;

typedef struct Column
{
	MemoryContext context;
	Cell *cells;
	uint32 capacity; /* may be behind the item table; items beyond it have nothing */

	/* If tracks_changes is set, changes lists the items whose cells are flagged as changed. */
	bool tracks_changes;
	uint32 *changes;
	uint32 change_count;
	uint32 change_capacity;
} Column;

/* A column to which a stored window's totals are added, and the factor that they get there. */
typedef struct Share
{
	Column *column;
	int64 factor;
	bool carried;
} Share;

typedef struct Scoring
{
	const Board *board;
	ItemTable *items;
	Share *shares;
	int share_count;
} Scoring;

/* Adds a chunk's totals to the scores. It is a ChunkVisitor whose context is a Scoring. */
extern void score_chunk(Text chunk, void *context);

extern void column_note_change(Column *column, uint32 item);

/*
 * Returns whether the item is ranked. It also sets the score, rounded to six decimals and then to
 * the nearest double.
 */
extern bool cell_ranks(const Cell *cell, double *score);

static inline int
score_compare(const Score *a, const Score *b)
{
	if (a->high != b->high)
		return a->high > b->high ? 1 : -1;
	return (a->low > b->low) - (a->low < b->low);
}

#endif
