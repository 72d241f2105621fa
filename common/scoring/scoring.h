/*
 * Adds chunks of totals to columns.
 *
 * A sum is linear in the totals, so it is built by adding chunks in any order. The worker adds each
 * commit's chunk as it comes; everyone else adds all that are stored. A chunk is read once, however
 * many columns it has a share in.
 */
#ifndef RANKING_SCORING_H
#define RANKING_SCORING_H

#include "common/scoring/column.h"
#include "common/scoring/formula.h"

/* Set the first two fields and zero the rest. */
typedef struct Scoring
{
	const Board *board;

	/* This numbers the chunk's items. A chunk of groups' totals takes the table of those groups. */
	ItemTable *items;

	struct Share *shares; /* in the memory context that was current when they were added */
	uint32 share_count;
	uint32 share_capacity;
	uint16 tag; /* of the next chunk's entries in items, if that holds several audiences */
} Scoring;

/* Makes the chunks that follow count in a column, as a term of its formula. */
extern void scoring_add_term(Scoring *scoring, Column *column, Term term);

/* Adds a chunk's totals to the columns. It is a ChunkVisitor whose context is a Scoring. */
extern void score_chunk(Text chunk, void *context);

#endif
