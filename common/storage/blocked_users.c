/* Reads ranking._blocked into a hash table. */
#include "postgres.h"

#include "common/storage/blocked_users.h"
#include "common/storage/query.h"

typedef struct BlockedUser
{
	uint64 hash;
	char status;
} BlockedUser;

#define SH_PREFIX blocked
#define SH_ELEMENT_TYPE BlockedUser
#define SH_KEY_TYPE uint64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

BlockedUsers *
blocked_users_load(const Board *board)
{
	if (!board->blocks_users)
		return NULL;

	Rows rows =
		query_active("SELECT hash FROM ranking._blocked WHERE board_id = $1", ARG_INT32(board->id));
	BlockedUsers *blocked = blocked_create(CurrentMemoryContext, rows.count, NULL);
	bool found;

	for (int64 i = 0; i < rows.count; i++)
		blocked_insert(blocked, (uint64) rows_int64(rows, i, 0), &found);
	rows_free(rows);
	return blocked;
}

bool
blocked_users_include(BlockedUsers *blocked, uint64 user)
{
	return blocked_lookup(blocked, user) != NULL;
}
