/* Asks Redis, and judges whether its answer may be served. */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/redis/keys.h"
#include "common/storage/redis_keys.h"
#include "common/storage/segments.h"
#include "common/storage/shared.h"
#include "extension/read/committed.h"
#include "extension/read/replies.h"
#include "extension/read/scripts.h"
#include "extension/read/sets.h"

#define TIMEOUT_MS 500
#define RETRY_AFTER_MS 2000

/* The contents of a window's fresh key. */
typedef struct Freshness
{
	uint64 generation; /* 0 if the window is not fresh */
	int64 sequence;
	int64 revision; /* of the settings that the window was scored by */
	bool lacks_audiences;
} Freshness;

/* A question to one set, and what came of it. */
typedef struct SetRead
{
	const Ranking *ranking;
	RankingQuestion question;
	RankingAnswer *answer;
	MemoryContext context;
	uint64 generation; /* 0 if the set gave no answer */
	bool unstamped;
} SetRead;

static bool
is_published(const Ranking *ranking)
{
	const RankingList *list = ranking->id.list;
	const Board *board = list->board;
	Window window = ranking->id.window;
	TimestampTz now = clock_now();

	if (!board->active || !list_is_live(list, window.period) ||
	    (list->named_audience != NULL && list_live_kind(list) == NULL))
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
	Freshness *fresh = context;
	char *rest;

	if (reply->type != REDIS_REPLY_STRING)
		return;
	fresh->generation = strtou64(reply->str, &rest, 10);
	fresh->sequence = strtoi64(rest, &rest, 10);
	fresh->revision = strtoi64(rest, &rest, 10);
	fresh->lacks_audiences = strcmp(rest, AUDIENCES_MISSING) == 0;
}

static void
take_answer(const redisReply *reply, void *context)
{
	SetRead *read = context;
	MemoryContext caller = MemoryContextSwitchTo(read->context);

	read->unstamped = reply->type == REDIS_REPLY_INTEGER && reply->integer == 0;
	read->generation = reply_to_answer(reply, read->question, read->answer);
	MemoryContextSwitchTo(caller);
}

/* An item that is null or too long is sent as an empty string, which is never ranked. */
static void
add_item(RedisCommand *command, Text item)
{
	redis_add(command, item.data && item.length <= MAX_ITEM_BYTES ? item : text_of(""));
}

static char *
key_of(const Ranking *ranking)
{
	return set_key(ranking->id, ranking->segment, audience_name(ranking->id.list->named_audience));
}

static void
write_question(RedisCommand *command, const Ranking *ranking, RankingQuestion question)
{
	char *set = key_of(ranking);
	RedisScript *script = asks_for_items(question)    ? &items_script
	                      : question.kind == ASK_PAGE ? &page_script
	                                                  : &around_script;

	redis_begin_script(command, script, 2);
	redis_add_key(command, text_of(set));
	redis_add_key(command, text_of(stamp_key(set)));
	redis_add(command, text_of(ranking->id.list->board->owner));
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

static void
send_question(RedisClient *client, SetRead *read)
{
	RedisCommand command = {0};

	write_question(&command, read->ranking, read->question);

	/*
	 * A segment's or an audience's set may be on another shard than the fresh key, which then says
	 * nothing of how far that shard's replicas are behind.
	 */
	command.shard_master =
		read->ranking->segment.data != NULL || read->ranking->id.list->named_audience != NULL;
	redis_send(client, &command, take_answer, read);
}

/* Returns false if Redis fails, or if it failed so recently that it is not tried. */
static bool
make_round_trip(SetRead *reads, int count, Freshness *fresh)
{
	static RedisClient *client;
	static TimestampTz failed_at;
	TimestampTz now = GetCurrentTimestamp();
	RedisCommand command = {0};

	if (now >= failed_at && !TimestampDifferenceExceeds(failed_at, now, RETRY_AFTER_MS))
		return false;
	if (client == NULL)
		client = redis_create(REDIS_READER, TIMEOUT_MS);
	else if (redis_unanswered(client) > 0) /* an ERROR came between sending and finishing */
		redis_reset(client);

	/* The fresh key may be in another Cluster slot, so the script can't read it. */
	redis_begin(&command, "GET");
	redis_add_key(&command,
	              text_of(fresh_key(reads->ranking->id, list_live_kind(reads->ranking->id.list))));
	redis_send(client, &command, take_freshness, fresh);
	for (int i = 0; i < count; i++)
		send_question(client, &reads[i]);
	if (redis_finish(client))
		return true;
	failed_at = GetCurrentTimestamp();
	ereport(DEBUG1, errmsg("reading rankings from PostgreSQL: %s", redis_failure(client)));
	return false;
}

static bool
segment_is_published(const Ranking *ranking)
{
	const RankingList *list = list_of_items(ranking->id.list);
	QueryScope scope = committed_begin();
	bool published = segments_contain(list->board, list->id, ranking->segment);

	committed_end(scope);
	return published;
}

/* A standby's record of the keys may be behind Redis. */
static bool
audience_may_have_members(const Ranking *ranking, const Freshness *fresh)
{
	if (fresh->lacks_audiences || RecoveryInProgress())
		return true;

	QueryScope scope = committed_begin();
	bool recorded = redis_keys_contain(ranking->id.list->board, key_of(ranking));

	committed_end(scope);
	return recorded;
}

/* A set with no stamp was either never needed, and so is empty, or has been lost. */
static bool
may_be_lost(const Ranking *ranking, const Freshness *fresh)
{
	if (ranking->id.list->named_audience != NULL)
		return audience_may_have_members(ranking, fresh);
	return ranking->segment.data == NULL || segment_is_published(ranking);
}

static bool
accept_answer(const SetRead *read, const Freshness *fresh)
{
	read->answer->from_redis = true;
	read->answer->sequence = fresh->sequence;
	if (!read->unstamped || may_be_lost(read->ranking, fresh))
		return read->generation == fresh->generation;
	read->answer->size = 0;
	answer_unranked(read->answer, read->question);
	return true;
}

/* Asks Redis, unless the worker has no sets there. Returns whether the window was fresh. */
static bool
read_fresh_sets(SetRead *reads, int count, Freshness *fresh)
{
	const Board *board = reads->ranking->id.list->board;
	BoardSlot *slot = slot_find(board->id);
	uint64 generation = 0;
	int64 promised = 0;

	if (slot != NULL)
	{
		if (pg_atomic_read_u64(&slot->revision) != (uint64) board->revision)
			return false;
		generation = pg_atomic_read_u64(&slot->generation);
		promised = (int64) pg_atomic_read_u64(&slot->synced_sequence);
	}
	if ((generation == 0 && !RecoveryInProgress()) || !make_round_trip(reads, count, fresh))
		return false;
	return fresh->generation != 0 && fresh->sequence >= promised &&
	       fresh->revision == board->revision && (slot == NULL || fresh->generation == generation);
}

bool
sets_ask(const Ranking *rankings, const RankingQuestion *questions, int count,
         RankingAnswer *answers)
{
	SetRead *reads = palloc(count * sizeof(SetRead));
	Freshness fresh = {0};
	int64 items = 0;

	for (int i = 0; i < count; i++)
	{
		reads[i] = (SetRead){&rankings[i], questions[i], &answers[i], CurrentMemoryContext};
		items += asks_for_items(questions[i]) ? questions[i].count : 0;
	}

	bool answered =
		is_published(rankings) && items <= SCRIPT_MAX_ROWS && read_fresh_sets(reads, count, &fresh);

	for (int i = 0; answered && i < count; i++)
		answered = accept_answer(&reads[i], &fresh);
	return answered;
}
