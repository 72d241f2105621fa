/* Takes a dropped board's sets out of Redis. This runs in the backend that drops it. */
#include "postgres.h"

#include "common/base/settings.h"
#include "common/redis/keys.h"
#include "common/redis/set_scripts.h"
#include "common/storage/boards.h"
#include "common/storage/query.h"
#include "common/storage/redis_keys.h"
#include "extension/read/committed.h"

#define TIMEOUT_MS 1000

typedef struct LeaseCheck
{
	const char *holder;
	bool permits;
} LeaseCheck;

static void
check_lease(const redisReply *reply, void *context)
{
	LeaseCheck *check = context;

	check->permits = reply->type == REDIS_REPLY_NIL ||
	                 (reply->type == REDIS_REPLY_STRING &&
	                  strncmp(reply->str, check->holder, strlen(check->holder)) == 0);
}

/* A physical copy has the original's record of keys, and must not delete them. */
static bool
lease_permits(RedisClient *client, const Board *board)
{
	LeaseCheck check = {lease_holder(board->owner)};
	RedisCommand command = {0};

	redis_begin(&command, "GET");
	redis_add_key(&command, text_of(lease_key(board)));
	redis_send(client, &command, check_lease, &check);
	return redis_finish(client) && check.permits;
}

/* The replies are of no interest: a set that could not be deleted expires by itself. */
static void
delete_sets(RedisClient *client, const Board *board, List *sets)
{
	RedisCommand command = {0};
	ListCell *cell;

	foreach (cell, sets)
	{
		command_to_delete(&command, lfirst(cell), board->owner, RIGHT_RECORDED);
		redis_send(client, &command, NULL, NULL);
	}
	(void) redis_finish(client);
}

/* Returns the board as its worker knows it, or NULL if its creation was never committed. */
static const Board *
committed_board(int32 id)
{
	QueryScope scope = committed_begin();
	const Board *board = board_load(id);

	committed_end(scope);
	return board;
}

PG_FUNCTION_INFO_V1(ranking_delete_keys);
Datum
ranking_delete_keys(PG_FUNCTION_ARGS)
{
	static RedisClient *client;
	const Board *board = committed_board(PG_GETARG_INT32(0));

	if (board == NULL)
		PG_RETURN_VOID();

	QueryScope scope = query_begin();
	List *sets = redis_keys_deletable(board, ranking_redis_url);

	query_end(scope);
	if (client == NULL)
		client = redis_create(REDIS_WRITER, TIMEOUT_MS);
	if (sets != NIL && lease_permits(client, board))
		delete_sets(client, board, sets);
	redis_reset(client);
	PG_RETURN_VOID();
}
