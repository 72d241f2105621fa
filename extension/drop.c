/* Takes a dropped board's sets out of Redis. This runs in the backend that drops it. */
#include "postgres.h"

#include "common/storage/boards.h"
#include "common/redis/keys.h"
#include "common/storage/query.h"
#include "common/base/settings.h"
#include "common/redis/set_scripts.h"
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
	Rows keys =
		query_write("SELECT key FROM ranking._redis_key JOIN ranking._claim USING (board_id)"
	                " WHERE board_id = $1 AND url = $2 AND yielded IS NULL"
	                "   AND database = ranking._database_identity()",
	                ARG_INT32(board->id), ARG_STRING(ranking_redis_url));

	if (client == NULL)
		client = redis_create(REDIS_WRITER, TIMEOUT_MS);
	if (keys.count > 0 && lease_permits(client, board))
	{
		for (int64 i = 0; i < keys.count; i++)
			send_delete(client, TextDatumGetCString(rows_datum(keys, i, 0)), board->owner);
		(void) redis_finish(client);
	}
	redis_reset(client);
	query_end(scope);
	PG_RETURN_VOID();
}
