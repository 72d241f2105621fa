/* The hashes of a board's blocked users. */
#ifndef RANKING_BLOCKED_USERS_H
#define RANKING_BLOCKED_USERS_H

#include "common/scoring/board.h"

typedef struct hash_set_hash BlockedUsers;

/* Reads them into the current context, in a query scope. Returns NULL if the board has none. */
extern BlockedUsers *blocked_users_load(const Board *board);

/* Any thread may call this. The user is from user_hash. */
extern bool blocked_users_include(BlockedUsers *blocked, uint64 user);

#endif
