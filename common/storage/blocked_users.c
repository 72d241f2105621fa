/* Reads ranking._blocked into a hash table. */
#include "postgres.h"

#include "common/base/hash_set.h"
#include "common/storage/blocked_users.h"
#include "common/storage/query.h"

BlockedUsers *
blocked_users_load(const Board *board)
{
	if (!board->blocks_users)
		return NULL;

	Rows rows =
		query_active("SELECT hash FROM ranking._blocked WHERE board_id = $1", ARG_INT32(board->id));
	BlockedUsers *blocked = hash_set_create(CurrentMemoryContext, rows.count, NULL);
	bool found;

	for (int64 i = 0; i < rows.count; i++)
		hash_set_insert(blocked, (uint64) rows_int64(rows, i, 0), &found);
	rows_free(rows);
	return blocked;
}

bool
blocked_users_include(BlockedUsers *blocked, uint64 user)
{
	return hash_set_lookup(blocked, user) != NULL;
}
