/* Users are known only by a hash, which is keyed by their board. */
#ifndef RANKING_USER_H
#define RANKING_USER_H

#include "common/base/items.h"
#include "common/scoring/board.h"

#define NO_USER 0

/* Stored people depend on this hash, so it must never change. */
static inline uint64
user_hash(const Board *board, Text user)
{
	if (user.data == NULL)
		return NO_USER;

	uint64 hash = XXH3_64bits_withSeed(user.data, user.length, ~board->id_seed);

	return hash != NO_USER ? hash : 1;
}

#endif
