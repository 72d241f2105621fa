/*
 * What PostgreSQL records about a board's place in Redis: its claim (ranking._claim) and the sets
 * that it has made (ranking._redis_key). All of this needs a query scope. Lists hold C strings.
 */
#ifndef RANKING_REDIS_KEYS_H
#define RANKING_REDIS_KEYS_H

#include "nodes/pg_list.h"

#include "common/scoring/board.h"

typedef struct StoredClaim
{
	const char *yielded; /* why the board keeps out of Redis, or NULL */
	bool take_over;
} StoredClaim;

extern StoredClaim stored_claim_load(const Board *board);
extern void stored_claim_save(const Board *board, StoredClaim claim);

/* The sets that the board has made in the Redis at this URL. */
extern List *redis_keys_load(const Board *board, const char *url);

/*
 * Like the above, but by the latest committed data. It returns none if the board has left its keys
 * to another writer, or belongs to another database.
 */
extern List *redis_keys_deletable(const Board *board, const char *url);

extern bool redis_keys_contain(const Board *board, const char *key);
extern void redis_keys_add(const Board *board, const char *url, List *keys);
extern void redis_keys_remove(const Board *board, List *keys);

/* Forgets the sets in every other Redis. This reads all of the board's keys. */
extern void redis_keys_remove_elsewhere(const Board *board, const char *url);

#endif
