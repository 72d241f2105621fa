/* Asks Redis, and judges whether its answer may be served. */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/redis/keys.h"
#include "common/storage/segments.h"
#include "common/storage/shared.h"
#include "extension/read/committed.h"
#include "extension/read/replies.h"
#include "extension/read/scripts.h"
#include "extension/read/sets.h"

#define TIMEOUT_MS 500
#define RETRY_AFTER_MS 2000

typedef struct RoundTrip
{
	RankingQuestion question;
	RankingAnswer *answer;
	MemoryContext context;
	uint64 fresh_generation; /* 0 if the window is not fresh */
	int64 fresh_revision;    /* of the settings that the window was scored by */
	uint64 set_generation;   /* 0 if the set gave no answer */
	bool unstamped;
} RoundTrip;

static bool
is_published(const Ranking *ranking)
{
	const Board *board = ranking->id.board;
	Window window = ranking->id.window;
	TimestampTz now = clock_now();

	if (!board->active || !board_is_live(board, window.period))
		return false;
	if (now >= window.start && now < window.end)
		return true;
	if (period_rolls(window.period))
		return false;

	Window current = window_at(board->zone, window.period, now);

	return window.end == current.start || window.start == current.end;
}

static void
take_freshness(const redisReply *reply, void *context)
{
	RoundTrip *trip = context;
	char *rest;

	if (reply->type != REDIS_REPLY_STRING)
		return;
	trip->fresh_generation = strtou64(reply->str, &rest, 10);
	trip->answer->sequence = strtoi64(rest, &rest, 10);
	trip->fresh_revision = strtoi64(rest, NULL, 10);
}

static void
take_answer(const redisReply *reply, void *context)
{
	RoundTrip *trip = context;
	MemoryContext caller = MemoryContextSwitchTo(trip->context);

	trip->unstamped = reply->type == REDIS_REPLY_INTEGER && reply->integer == 0;
	trip->set_generation = reply_to_answer(reply, trip->question, trip->answer);
	MemoryContextSwitchTo(caller);
}

/* An item that is null or too long is sent as an empty string, which is never ranked. */
static void
add_item(RedisCommand *command, Text item)
{
	redis_add(command, item.data && item.length <= MAX_ITEM_BYTES ? item : text_of(""));
}

static void
write_question(RedisCommand *command, const Ranking *ranking, RankingQuestion question)
{
	char *set = set_key(ranking->id, ranking->segment);
	RedisScript *script = asks_for_items(question)    ? &items_script
	                      : question.kind == ASK_PAGE ? &page_script
	                                                  : &around_script;

	redis_begin_script(command, script, 2);
	redis_add_key(command, text_of(set));
	redis_add_key(command, text_of(stamp_key(set)));
	redis_add(command, text_of(ranking->id.board->owner));
	redis_add_int(command, window_stamp(ranking->id.window));

	if (asks_for_items(question))
	{
		redis_add_int(command, question.kind == ASK_PLACES);
		redis_add_int(command, question.best);
		for (int64 i = 0; i < question.count; i++)
			add_item(command, question.items[i]);
		return;
	}
	if (question.kind == ASK_PAGE)
		redis_add_int(command, question.skip);
	else
		add_item(command, question.items[0]);
	redis_add_int(command, question.count);
}

/* Returns false if Redis fails, or if it failed so recently that it is not tried. */
static bool
make_round_trip(const Ranking *ranking, RoundTrip *trip)
{
	static RedisClient *client;
	static TimestampTz failed_at;
	TimestampTz now = GetCurrentTimestamp();
	RedisCommand freshness = {0};
	RedisCommand question = {0};

	if (now >= failed_at && !TimestampDifferenceExceeds(failed_at, now, RETRY_AFTER_MS))
		return false;
	if (client == NULL)
		client = redis_create(REDIS_READER, TIMEOUT_MS);
	else if (redis_unanswered(client) > 0) /* an ERROR came between sending and finishing */
		redis_reset(client);

	/* The fresh key may be in another Cluster slot, so the script can't read it. */
	redis_begin(&freshness, "GET");
	redis_add_key(&freshness, text_of(fresh_key(ranking->id)));
	write_question(&question, ranking, trip->question);

	/*
	 * A segment's set may be on another shard than the fresh key, which then says nothing of how
	 * far that shard's replicas are behind.
	 */
	question.shard_master = ranking->segment.data != NULL;

	redis_send(client, &freshness, take_freshness, trip);
	redis_send(client, &question, take_answer, trip);
	if (redis_finish(client))
		return true;
	failed_at = GetCurrentTimestamp();
	ereport(DEBUG1, errmsg("reading rankings from PostgreSQL: %s", redis_failure(client)));
	return false;
}

static bool
segment_is_published(const Ranking *ranking)
{
	QueryScope scope = committed_begin();
	bool published = segments_contain(ranking->id.board, ranking->segment);

	committed_end(scope);
	return published;
}

bool
sets_ask(const Ranking *ranking, RankingQuestion question, RankingAnswer *answer)
{
	BoardSlot *slot = slot_find(ranking->id.board->id);
	RoundTrip trip = {.question = question, .answer = answer, .context = CurrentMemoryContext};
	uint64 generation = 0;
	int64 promised = 0;

	if (!is_published(ranking) || (asks_for_items(question) && question.count > SCRIPT_MAX_ROWS))
		return false;
	if (slot != NULL)
	{
		if (pg_atomic_read_u64(&slot->revision) != (uint64) ranking->id.board->revision)
			return false;
		generation = pg_atomic_read_u64(&slot->generation);
		promised = (int64) pg_atomic_read_u64(&slot->synced_sequence);
	}
	if ((generation == 0 && !RecoveryInProgress()) || !make_round_trip(ranking, &trip))
		return false;
	if (trip.fresh_generation == 0 || answer->sequence < promised ||
	    trip.fresh_revision != ranking->id.board->revision ||
	    (slot != NULL && trip.fresh_generation != generation))
		return false;

	answer->from_redis = true;
	if (trip.unstamped && ranking->segment.data && !segment_is_published(ranking))
	{
		answer->size = 0;
		answer_unranked(answer, question);
		return true;
	}
	return trip.set_generation == trip.fresh_generation;
}
