/* Writes the commands for one set, and follows what becomes of it. */
#include "postgres.h"

#include "common/shortest_dec.h"

#include "common/redis/keys.h"
#include "worker/publish/set.h"

#define STRING_HEADER_BYTES 3
#define MAX_MEMBER_BYTES (2 * STRING_HEADER_BYTES + DOUBLE_SHORTEST_DECIMAL_LEN + MAX_ITEM_BYTES)

/* What a command costs Redis before its first member, in members. */
#define COMMAND_WEIGHT 16

/* What a reply answers. */
typedef struct SentCommand
{
	Set *set;
	int weight;
	bool installs;
} SentCommand;

Set *
set_create(SetGroup *group, MemoryContext context, const char *key, uint64 serial)
{
	Set *set = MemoryContextAlloc(context, sizeof(Set));

	*set = (Set){group, serial, MemoryContextStrdup(context, key),
	             MemoryContextStrdup(context, stamp_key(key))};
	return set;
}

void
set_unlink_staging(Link *link, const char *key, Window window)
{
	char *staging = staging_key(key, window);
	RedisCommand command = {0};

	redis_begin(&command, "UNLINK");
	redis_add_key(&command, text_of(staging));
	redis_add_key(&command, text_of(stamp_key(staging)));
	redis_send(link->client, &command, NULL, NULL);
	pfree(command.arguments.data);
}

void
set_delete(Set *set)
{
	SetGroup *group = set->group;

	Assert(group->unanswered == 0);
	if (set->state != SET_INSTALLED)
		set_unlink_staging(group->link, set->key, group->window);
	if (!group->stays_staged)
		owned_keys_delete(group->owned, set->key);
	pfree(set->key);
	pfree(set->stamp);
	pfree(set);
}

static void
note_loss(Set *set)
{
	SetGroup *group = set->group;

	if (set->state == SET_ABSENT || group->is_retired)
		return;
	if (!group->has_lost && !group->link->redis_is_full)
		trouble_report(group->link->worker, TROUBLE_REDIS,
		               "sets in Redis were evicted, flushed or changed, and are being rebuilt");
	set->state = SET_ABSENT;
	group->is_whole = false;
	group->has_lost = true;
	link_doubt(group->link);
}

static void
take_reply(const redisReply *reply, void *context)
{
	SentCommand *sent = context;
	Set *set = sent->set;
	SetGroup *group = set->group;

	Assert(group->unanswered > 0 && group->in_flight >= sent->weight);
	group->unanswered--;
	group->in_flight -= sent->weight;
	if (!link_accepts(group->link, reply, REDIS_REPLY_INTEGER))
		return;

	if (reply->integer == VERDICT_FOREIGN)
		claim_yield(group->link->claim,
		            psprintf("Redis key \"%s\" belongs to another writer", set->key));
	else if (reply->integer != VERDICT_DONE)
		note_loss(set);
	else if (sent->installs)
		owned_keys_record(group->owned, set->key);
}

static void
send_for_set(Set *set, const RedisCommand *command, int members)
{
	SetGroup *group = set->group;
	SentCommand *sent = MemoryContextAlloc(group->update_context, sizeof(SentCommand));

	*sent = (SentCommand){set, members + COMMAND_WEIGHT,
	                      command->script == &script_install || command->script == &script_confirm};
	set->written += members;
	set->touched = true;
	group->unanswered++;
	group->in_flight += sent->weight;
	redis_send(group->link->client, command, take_reply, sent);
}

static void
add_keys(RedisCommand *command, const Set *set, bool staging)
{
	const char *key = staging ? staging_key(set->key, set->group->window) : set->key;

	redis_add_key(command, text_of(key));
	redis_add_key(command, text_of(staging ? stamp_key(key) : set->stamp));
}

static void
begin_staging_script(RedisCommand *command, RedisScript *script, const Set *set)
{
	const Link *link = set->group->link;

	redis_begin_script(command, script, 4);
	add_keys(command, set, false);
	add_keys(command, set, true);
	redis_add(command, text_of(link->worker->board->owner));
	redis_add_int(command, owned_keys_right(set->group->owned, set->key));
	redis_add_int(command, (int64) link->generation);
	redis_add_int(command, set->sequence);
}

void
set_send_stage(Set *set, RedisCommand *command, bool has_members)
{
	SetGroup *group = set->group;
	bool adopts =
		group->link->redis_is_full && has_members && !set->was_adopted && !group->stays_staged;

	Assert(set->state == SET_PENDING);
	owned_keys_revive(group->owned, set->key);
	set->was_adopted |= adopts;
	set->written = 0;
	set->sequence = ++group->link->last_sequence;
	set->state = adopts ? SET_ADOPTED : SET_STAGED;
	begin_staging_script(command, adopts ? &script_adopt : &script_stage, set);
	redis_add_int(command, window_stamp(group->window));
	redis_add_int(command, group->expiry_ms);
	redis_add(command, text_of(group->name));
	send_for_set(set, command, 0);
}

void
set_send_install(Set *set, RedisCommand *command)
{
	Assert(set->state == SET_STAGED);
	owned_keys_revive(set->group->owned, set->key);
	set->state = SET_INSTALLED;
	begin_staging_script(command, &script_install, set);
	redis_add(command, text_of(set->group->name));
	send_for_set(set, command, 0);
}

void
set_send_confirm(Set *set, RedisCommand *command)
{
	Assert(set->state == SET_ADOPTED);
	set->state = SET_INSTALLED;
	begin_staging_script(command, &script_confirm, set);
	redis_add_int(command, window_stamp(set->group->window));
	redis_add_int(command, set->written);
	send_for_set(set, command, 0);
}

/* Writes a MessagePack "str 16". */
static inline char *
pack_string(char *to, Text text)
{
	*to++ = (char) 0xDA;
	*to++ = (char) (text.length >> 8);
	*to++ = (char) text.length;
	return (char *) memcpy(to, text.data, text.length) + text.length;
}

static void
add_members(RedisCommand *command, const ItemTable *items, const Write *writes, int count)
{
	char packed[COMMAND_MEMBERS * MAX_MEMBER_BYTES];
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];
	Text score = {digits, 0};
	char *end = packed;

	Assert(count <= COMMAND_MEMBERS);
	for (int i = 0; i < count; i++)
		__builtin_prefetch(items_key(items, writes[i].item));
	for (int i = 0; i < count; i++)
		items_prefetch_text(items, writes[i].item);
	for (int i = 0; i < count; i++)
	{
		if (i == 0 || writes[i].score != writes[i - 1].score)
			score.length = double_to_shortest_decimal_bufn(writes[i].score, digits);
		if (!write_removes(&writes[i]))
			end = pack_string(end, score);
		end = pack_string(end, items_text(items, writes[i].item));
	}
	redis_add(command, (Text){packed, (int) (end - packed)});
}

void
set_send_writes(Set *set, RedisCommand *command, const Write *writes, int count)
{
	SetGroup *group = set->group;

	Assert(set->state != SET_ABSENT && set->state != SET_PENDING);
	redis_begin_script(command, &script_write, 2);
	add_keys(command, set, set->state == SET_STAGED);
	redis_add_int(command, (int64) group->link->generation);
	redis_add_int(command, set->sequence);
	if (count > 0)
		set->sequence = ++group->link->last_sequence;
	redis_add_int(command, set->sequence);
	redis_add_int(command, group->expiry_ms);
	redis_add(command, text_of(count > 0 && write_removes(writes) ? "ZREM" : "ZADD"));
	add_members(command, &group->catalog->items, writes, count);
	send_for_set(set, command, count);
}
