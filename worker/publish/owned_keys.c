/* The worker's copy of ranking._redis_key. */
#include "postgres.h"

#include "common/base/settings.h"
#include "common/storage/redis_keys.h"
#include "worker/publish/owned_keys.h"

/*
 * This many deleted keys are remembered. If Redis brings back an older one, it stays until it
 * expires.
 */
#define REMEMBERED_DELETES 4096

typedef enum KeyState
{
	KEY_UNKNOWN,
	KEY_UNSAVED, /* ours, and perhaps not yet in the table */
	KEY_SAVED,
	KEY_DELETING, /* Redis may not have deleted it yet, so it stays in the table */
	KEY_DELETED
} KeyState;

typedef struct OwnedKey
{
	KeyState state;
	bool kept;
} OwnedKey;

static OwnedKey *
key_at(const OwnedKeys *owned, uint32 number)
{
	return dictionary_value(&owned->keys, number);
}

static char *
name_at(const OwnedKeys *owned, uint32 number)
{
	return (char *) dictionary_text(&owned->keys, number).data;
}

static uint32
find_key(const OwnedKeys *owned, const char *set)
{
	return dictionary_find(&owned->keys, text_of(set));
}

static KeyState
state_at(const OwnedKeys *owned, uint32 number)
{
	return number == NOT_IN_DICTIONARY ? KEY_UNKNOWN : key_at(owned, number)->state;
}

static bool
is_recorded(KeyState state)
{
	return state == KEY_UNSAVED || state == KEY_SAVED;
}

static void
move_key(OwnedKeys *owned, uint32 number, KeyState state)
{
	MemoryContext caller = MemoryContextSwitchTo(owned->keys.context);

	key_at(owned, number)->state = state;
	if (state == KEY_UNSAVED)
		owned->unsaved = lappend_int(owned->unsaved, (int) number);
	else if (state == KEY_DELETING)
		owned->deleting = lappend_int(owned->deleting, (int) number);
	else if (state == KEY_DELETED)
		owned->deleted = lappend_int(owned->deleted, (int) number);
	MemoryContextSwitchTo(caller);
}

void
owned_keys_load(OwnedKeys *owned, Worker *worker, Link *link, MemoryContext context)
{
	List *sets = redis_keys_load(worker->board, ranking_redis_url);
	ListCell *cell;

	*owned = (OwnedKeys){.worker = worker, .link = link};
	dictionary_init(&owned->keys, context, sizeof(OwnedKey));
	foreach (cell, sets)
		move_key(owned, dictionary_add(&owned->keys, text_of(lfirst(cell))), KEY_SAVED);
}

Right
owned_keys_right(const OwnedKeys *owned, const char *set)
{
	if (owned->link->claim->taking_over)
		return RIGHT_TAKE_OVER;
	return is_recorded(state_at(owned, find_key(owned, set))) ? RIGHT_RECORDED : RIGHT_STAMPED;
}

void
owned_keys_revive(OwnedKeys *owned, const char *set)
{
	uint32 number = find_key(owned, set);

	if (state_at(owned, number) == KEY_DELETING)
		move_key(owned, number, KEY_UNSAVED);
	else if (state_at(owned, number) == KEY_DELETED)
		dictionary_remove(&owned->keys, number);
}

void
owned_keys_record(OwnedKeys *owned, const char *set)
{
	uint32 number = find_key(owned, set);

	if (number == NOT_IN_DICTIONARY)
		number = dictionary_add(&owned->keys, text_of(set));
	if (!is_recorded(state_at(owned, number)))
		move_key(owned, number, KEY_UNSAVED);
}

static void
take_delete_reply(const redisReply *reply, void *context)
{
	OwnedKeys *owned = context;

	if (link_accepts(owned->link, reply, REDIS_REPLY_INTEGER))
		owned->unanswered_deletes--;
}

/* Once a key has been given up, anyone may use it, so only our stamp allows deleting it again. */
static void
send_delete(OwnedKeys *owned, uint32 number)
{
	RedisCommand command = {0};

	command_to_delete(&command, name_at(owned, number), owned->worker->board->owner,
	                  state_at(owned, number) == KEY_DELETED ? RIGHT_STAMPED : RIGHT_RECORDED);
	redis_send(owned->link->client, &command, take_delete_reply, owned);
	pfree(command.arguments.data);
	owned->unanswered_deletes++;
}

static void
delete_if_recorded(OwnedKeys *owned, uint32 number)
{
	if (!is_recorded(state_at(owned, number)))
		return;
	move_key(owned, number, KEY_DELETING);
	send_delete(owned, number);
}

void
owned_keys_delete(OwnedKeys *owned, const char *set)
{
	delete_if_recorded(owned, find_key(owned, set));
}

void
owned_keys_keep(OwnedKeys *owned, const char *set)
{
	uint32 number = find_key(owned, set);

	if (number != NOT_IN_DICTIONARY)
		key_at(owned, number)->kept = true;
}

void
owned_keys_sweep(OwnedKeys *owned)
{
	for (uint32 number = 0; number < owned->keys.end; number++)
	{
		if (!key_at(owned, number)->kept)
			delete_if_recorded(owned, number);
		key_at(owned, number)->kept = false;
	}
}

static void
send_deletes(OwnedKeys *owned, List *numbers, KeyState state)
{
	ListCell *cell;

	foreach (cell, numbers)
		if (state_at(owned, lfirst_int(cell)) == state)
			send_delete(owned, lfirst_int(cell));
}

void
owned_keys_repeat_deletes(OwnedKeys *owned)
{
	send_deletes(owned, owned->deleting, KEY_DELETING);
	send_deletes(owned, owned->deleted, KEY_DELETED);
}

void
owned_keys_restart(OwnedKeys *owned)
{
	owned->unanswered_deletes = 0;
	owned_keys_repeat_deletes(owned);
}

/* Empties a list, moves those of its keys that are in one state to another, and names them. */
static List *
take_names(OwnedKeys *owned, List **numbers, KeyState from, KeyState to)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, *numbers)
		if (state_at(owned, lfirst_int(cell)) == from)
		{
			move_key(owned, lfirst_int(cell), to);
			names = lappend(names, name_at(owned, lfirst_int(cell)));
		}
	list_free(*numbers);
	*numbers = NIL;
	return names;
}

static void
forget_oldest_deletes(OwnedKeys *owned)
{
	int excess = list_length(owned->deleted) - REMEMBERED_DELETES;

	for (int i = 0; i < excess; i++)
		if (state_at(owned, list_nth_int(owned->deleted, i)) == KEY_DELETED)
			dictionary_remove(&owned->keys, list_nth_int(owned->deleted, i));
	owned->deleted = list_delete_first_n(owned->deleted, excess);
}

void
owned_keys_save(OwnedKeys *owned)
{
	const Board *board = owned->worker->board;
	bool has_deleted = owned->deleting != NIL && owned->unanswered_deletes == 0;

	if (owned->unsaved == NIL && !has_deleted)
		return;

	transaction_begin(owned->worker);
	if (!owned->has_saved)
		redis_keys_remove_elsewhere(board, ranking_redis_url);
	if (has_deleted)
		redis_keys_remove(board, take_names(owned, &owned->deleting, KEY_DELETING, KEY_DELETED));
	redis_keys_add(board, ranking_redis_url,
	               take_names(owned, &owned->unsaved, KEY_UNSAVED, KEY_SAVED));
	transaction_commit_async(owned->worker);

	owned->has_saved = true;
	forget_oldest_deletes(owned);
}
