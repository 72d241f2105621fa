/* Totals by item and signal, and the packed chunks in which they are stored. */
#ifndef RANKING_CHUNK_H
#define RANKING_CHUNK_H

#include "common/base/packing.h"
#include "common/base/items.h"
#include "common/scoring/board.h"

/* Lines can be taken back, so any field may be negative. A total of all zeros is as if absent. */
typedef struct Total
{
	int128 sum; /* of line values, in millionths */
	int64 lines;
	int128 quantity; /* these two are in millionths too */
	int128 amount;
	int64 unpriced; /* how many of the lines have no amount */
	int64 people;
} Total;

/* The total of so many lines, each of which is one unit with no price and a value of 1. */
static inline Total
plain_total(int64 lines)
{
	int128 millionths = (int128) lines * MILLION;

	return (Total){.sum = millionths, .lines = lines, .quantity = millionths, .unpriced = lines};
}

static inline void
total_add(Total *total, const Total *more)
{
	total->sum += more->sum;
	total->lines += more->lines;
	total->quantity += more->quantity;
	total->amount += more->amount;
	total->unpriced += more->unpriced;
	total->people += more->people;
}

static inline bool
total_is_zero(const Total *total)
{
	return (total->sum | total->quantity | total->amount) == 0 &&
	       (total->lines | total->unpriced | total->people) == 0;
}

typedef struct ChunkEntry
{
	Text item;
	uint16 signal;
	Total total;
} ChunkEntry;

typedef struct ChunkReader
{
	Unpacker from;
	int version;
} ChunkReader;

/* A chunk that is damaged, or of an unknown version, raises an ERROR. */
extern ChunkReader chunk_open(Text chunk);
extern bool chunk_next(ChunkReader *reader, ChunkEntry *entry);

extern Text chunk_empty(void);

/* The first entry in an empty buffer begins the chunk. One whose total is zero is left out. */
extern void chunk_append(ByteBuffer *chunk, const ChunkEntry *entry);

/* Totals are an ItemTable whose tags are signals and whose values are of type Total. */
extern void totals_init(ItemTable *totals);
extern void totals_add(ItemTable *totals, const ChunkEntry *entry, uint64 hash);
extern void totals_add_chunk(ItemTable *totals, Text chunk);
extern ChunkEntry totals_entry(const ItemTable *totals, uint32 number);
extern void totals_append(const ItemTable *totals, ByteBuffer *chunk);
extern Text totals_pack(const ItemTable *totals); /* as a new chunk, in the current context */

#endif
