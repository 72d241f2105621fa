/*
 * A breakdown is totals by combination: a run of parts, each a combination and a chunk.
 *
 * An audience's totals are the chunks of the parts that it matches, so whatever reads chunks can
 * read an audience. Several parts may have the same combination.
 */
#ifndef RANKING_BREAKDOWN_H
#define RANKING_BREAKDOWN_H

#include "common/scoring/chunk.h"

typedef struct BreakdownPart
{
	Text combination;
	Text chunk;
} BreakdownPart;

typedef Unpacker BreakdownReader;

/* An empty text has no parts. One that is damaged, or of an unknown version, raises an ERROR. */
extern BreakdownReader breakdown_open(Text breakdown);
extern bool breakdown_next(BreakdownReader *reader, BreakdownPart *part);

/* The first part in an empty buffer begins the breakdown. A part with no entries is left out. */
extern void breakdown_append(ByteBuffer *breakdown, BreakdownPart part);

/* Returns the sum of some breakdowns, in the current context, with a part for each combination. */
extern Text breakdown_sum(const Text *breakdowns, int count);

/*
 * Gathers entries by combination, in the heap, on any thread. Zero it to begin.
 *
 * With many combinations few entries have the same item too, so one table of them all would cost
 * many cache misses and save little. Entries are therefore only appended, and are summed one
 * combination at a time when they are packed.
 */
typedef struct BreakdownTally
{
	ItemTable combinations; /* the value is a ByteBuffer that holds a chunk */
	Size chunk_bytes;
} BreakdownTally;

/* Returns a number for a combination that is not empty. It lasts until the tally is packed. */
extern uint32 breakdown_tally_number(BreakdownTally *tally, Text combination);
extern void breakdown_tally_add(BreakdownTally *tally, uint32 combination, const ChunkEntry *entry);

/* Roughly the memory that it fills. */
static inline Size
breakdown_tally_bytes(const BreakdownTally *tally)
{
	return items_bytes(&tally->combinations) + tally->chunk_bytes;
}

/* Both leave it empty and holding no memory. */
extern void breakdown_tally_pack(BreakdownTally *tally, ByteBuffer *breakdown);
extern void breakdown_tally_free(BreakdownTally *tally);

#endif
