/*
 * The combinations that each day has, and the days that had too many. All of this needs a query
 * scope, and the worker lock.
 */
#ifndef RANKING_COMBINATIONS_H
#define RANKING_COMBINATIONS_H

#include "common/base/packing.h"
#include "common/scoring/board.h"

typedef void (*CombinationVisitor)(Text combination, void *context);

/* This sees what the transaction itself has saved. */
extern void combinations_visit(const Board *board, TimestampTz day, CombinationVisitor visit,
                               void *context);

/* New combinations are gathered in a buffer, and then saved together. */
extern void combinations_append(ByteBuffer *packed, Text combination);
extern void combinations_save(const Board *board, TimestampTz day, int32 known_before, Text packed);

typedef struct Overflow
{
	TimestampTz day;
	int attribute_id; /* the one that had the most values; 0 for no overflow */
	TimestampTz noticed_at;
} Overflow;

/* When this commits, every backend's readers begin to warn of the day. */
extern void overflow_save(const Board *board, Overflow overflow);

/* Returns the overflow that was noticed last, of those whose attribute the board still has. */
extern Overflow overflow_load_latest(const Board *board);

#endif
