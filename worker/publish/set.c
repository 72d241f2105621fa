/* Writes the commands for one set, and follows what becomes of it. */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "utils/memutils.h"

#include "common/redis/keys.h"
#include "worker/publish/link.h"
#include "worker/publish/ownership.h"
#include "worker/publish/set.h"
#include "worker/worker.h"

#define PREFETCH_DISTANCE 8
#define STRING_HEADER_BYTES 3

/* What a command costs Redis before its first member, in members. */
#define COMMAND_WEIGHT 16

/* What a reply answers. */
typedef struct Receipt
{
	Set *set;
	int weight;
	bool installs;
} Receipt;

static int64 last_sequence;

static void
lose(Set *set)
{
	Outlet *outlet = set->outlet;

	if (set->state == SET_ABSENT || outlet->sheet == NULL)
		return;
	if (!outlet->has_lost && !link_is_cramped())
		trouble_report(MyWorker, TROUBLE_REDIS,
		               "sets in Redis were evicted, flushed or changed, and are being rebuilt");
	set->state = SET_ABSENT;
	outlet->is_whole = false;
	outlet->has_lost = true;
	link_doubt();
}

static void
take_reply(const redisReply *reply, void *context)
{
	Receipt *receipt = context;
	Set *set = receipt->set;

	set->outlet->unanswered--;
	set->outlet->in_flight -= receipt->weight;
	if (!link_accepts(reply))
		return;

	if (reply->integer == VERDICT_FOREIGN)
		ownership_yield(psprintf("Redis key \"%s\" belongs to another writer", set->key));
	else if (reply->integer == VERDICT_LOST)
		lose(set);
	else if (receipt->installs)
		ownership_record(set->key);
}

static void
send_for_set(Set *set, const RedisCommand *command, int members)
{
	Outlet *outlet = set->outlet;
	Receipt *receipt = MemoryContextAlloc(outlet->round_context, sizeof(Receipt));

	*receipt = (Receipt){set, members + COMMAND_WEIGHT,
	                     command->script == &script_install || command->script == &script_confirm};
	set->written += members;
	set->touched = true;
	outlet->unanswered++;
	outlet->in_flight += receipt->weight;
	redis_send(LinkClient, command, take_reply, receipt);
}

static void
add_keys(RedisCommand *command, const Set *set, bool staging)
{
	const char *key = staging ? staging_key(set->key, set->outlet->sheet->window) : set->key;

	redis_add_key(command, text_of(key));
	redis_add_key(command, text_of(staging ? stamp_key(key) : set->stamp));
}

static void
begin_staging_script(RedisCommand *command, RedisScript *script, const Set *set)
{
	redis_begin_script(command, script, 4);
	add_keys(command, set, false);
	add_keys(command, set, true);
	redis_add(command, text_of(MyWorker->board->owner));
	redis_add_int(command, ownership_right(set->key));
	redis_add_int(command, (int64) link_generation());
	redis_add_int(command, set->sequence);
}

void
set_send_stage(Set *set, RedisCommand *command, bool has_members)
{
	bool adopts = link_is_cramped() && has_members && !set->was_adopted && !set->outlet->is_staged;

	set->was_adopted |= adopts;
	set->written = 0;
	set->sequence = ++last_sequence;
	set->state = adopts ? SET_ADOPTED : SET_STAGED;
	begin_staging_script(command, adopts ? &script_adopt : &script_stage, set);
	redis_add_int(command, window_stamp(set->outlet->sheet->window));
	redis_add_int(command, set->outlet->expiry_ms);
	send_for_set(set, command, 0);
}

void
set_send_install(Set *set, RedisCommand *command)
{
	set->state = SET_INSTALLED;
	begin_staging_script(command, &script_install, set);
	send_for_set(set, command, 0);
}

void
set_send_confirm(Set *set, RedisCommand *command)
{
	set->state = SET_INSTALLED;
	begin_staging_script(command, &script_confirm, set);
	redis_add_int(command, window_stamp(set->outlet->sheet->window));
	redis_add_int(command, set->written);
	send_for_set(set, command, 0);
}

/* As a MessagePack "str 16". */
static inline char *
pack_string(char *to, Text text)
{
	*to++ = (char) 0xDA;
	*to++ = (char) (text.length >> 8);
	*to++ = (char) text.length;
	return (char *) memcpy(to, text.data, text.length) + text.length;
}

/* The result lasts until the next call. */
static Text
pack_members(const Write *writes, int count)
{
	static char packed[COMMAND_MEMBERS *
	                   (2 * STRING_HEADER_BYTES + DOUBLE_SHORTEST_DECIMAL_LEN + MAX_ITEM_BYTES)];
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];
	Text score = {digits, 0};
	char *end = packed;

	for (int i = 0; i < count; i++)
	{
		__builtin_prefetch(
			items_key(&ScoreboardItems, writes[Min(i + PREFETCH_DISTANCE, count - 1)].item));
		if (i == 0 || writes[i].score != writes[i - 1].score)
			score.length = double_to_shortest_decimal_bufn(writes[i].score, digits);
		if (!write_removes(&writes[i]))
			end = pack_string(end, score);
		end = pack_string(end, items_text(&ScoreboardItems, writes[i].item));
	}
	return (Text){packed, (int) (end - packed)};
}

void
set_send_writes(Set *set, RedisCommand *command, const Write *writes, int count)
{
	redis_begin_script(command, &script_write, 2);
	add_keys(command, set, set->state == SET_STAGED);
	redis_add_int(command, (int64) link_generation());
	redis_add_int(command, set->sequence);
	if (count > 0)
		set->sequence = ++last_sequence;
	redis_add_int(command, set->sequence);
	redis_add_int(command, set->outlet->expiry_ms);
	redis_add(command, text_of(count > 0 && write_removes(writes) ? "ZREM" : "ZADD"));
	redis_add(command, pack_members(writes, count));
	send_for_set(set, command, count);
}
