/* The worker's copy of ranking._claim and ranking._redis_key. */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/array.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "common/base/settings.h"
#include "worker/publish/ownership.h"
#include "worker/worker.h"

typedef struct OwnedKey
{
	char *name;
	bool kept;
} OwnedKey;

static HTAB *owned;
static List *recorded; /* names that are not in the table yet */
static List *swept;    /* names that are still in it */
static char *yielded;
static bool taking_over;
static bool claim_changed;

static uint32
hash_name(const void *key, Size size)
{
	const char *name = *(char *const *) key;

	return hash_bytes((const unsigned char *) name, (int) strlen(name));
}

static int
compare_names(const void *a, const void *b, Size size)
{
	return strcmp(*(char *const *) a, *(char *const *) b);
}

static char *
add_key(Text set)
{
	char *name = MemoryContextAllocZero(TopMemoryContext, set.length + 1);

	memcpy(name, set.data, set.length);
	((OwnedKey *) hash_search(owned, &name, HASH_ENTER, NULL))->kept = false;
	return name;
}

static void
remember(List **names, char *name)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	*names = lappend(*names, name);
	MemoryContextSwitchTo(caller);
}

static void
report_yield(void)
{
	trouble_report(MyWorker, TROUBLE_KEYS,
	               "%s: stop the other writer, then call ranking.rebuild('%s', take_over => true)",
	               yielded, MyWorker->board->name);
}

void
ownership_load(void)
{
	HASHCTL control = {.keysize = sizeof(char *),
	                   .entrysize = sizeof(OwnedKey),
	                   .hash = hash_name,
	                   .match = compare_names};
	Rows keys = query_read("SELECT key FROM ranking._redis_key WHERE board_id = $1 AND url = $2",
	                       ARG_INT32(MyWorker->board->id), ARG_STRING(ranking_redis_url));
	Rows claim = query_read("SELECT yielded, take_over FROM ranking._claim WHERE board_id = $1",
	                        ARG_INT32(MyWorker->board->id));

	owned = hash_create("ranking keys", 64, &control, HASH_ELEM | HASH_FUNCTION | HASH_COMPARE);
	for (int64 i = 0; i < keys.count; i++)
		add_key(bytes_from_datum(rows_datum(keys, i, 0)));

	taking_over = rows_bool(claim, 0, 1);
	if (!rows_null(claim, 0, 0))
		ownership_yield(rows_string(claim, 0, 0));
}

bool
ownership_has(const char *set)
{
	return hash_search(owned, &set, HASH_FIND, NULL) != NULL;
}

Right
ownership_right(const char *set)
{
	if (taking_over)
		return RIGHT_TAKE_OVER;
	return ownership_has(set) ? RIGHT_RECORDED : RIGHT_STAMPED;
}

void
ownership_record(const char *set)
{
	if (!ownership_has(set))
		remember(&recorded, add_key(text_of(set)));
}

void
ownership_yield(const char *reason)
{
	if (yielded != NULL)
		return;
	yielded = MemoryContextAlloc(TopMemoryContext, TROUBLE_BYTES);
	slot_fit_message(yielded, reason);
	claim_changed = true;
	trouble_clear(MyWorker, TROUBLE_REDIS);
	report_yield();
}

bool
ownership_has_yielded(void)
{
	return yielded != NULL;
}

bool
ownership_takes_over(void)
{
	return taking_over;
}

void
ownership_end_take_over(void)
{
	claim_changed |= taking_over;
	taking_over = false;
}

void
ownership_keep(const char *set)
{
	OwnedKey *key = hash_search(owned, &set, HASH_FIND, NULL);

	if (key != NULL)
		key->kept = true;
}

void
ownership_sweep(RedisClient *client)
{
	HASH_SEQ_STATUS scan;
	OwnedKey *key;

	hash_seq_init(&scan, owned);
	while ((key = hash_seq_search(&scan)) != NULL)
	{
		if (key->kept)
		{
			key->kept = false;
			continue;
		}
		send_delete(client, key->name, MyWorker->board->owner);
		remember(&swept, key->name);
		hash_search(owned, key, HASH_REMOVE, NULL);
	}
}

static Argument
names_argument(List *names)
{
	ArrayBuildState *array = initArrayResult(BYTEAOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, names)
		accumArrayResult(array, bytes_to_datum(text_of(lfirst(cell))), false, BYTEAOID,
		                 CurrentMemoryContext);
	return ARG(BYTEAARRAYOID, makeArrayResult(array, CurrentMemoryContext));
}

void
ownership_save(void)
{
	if (recorded == NIL && swept == NIL && !claim_changed)
		return;

	transaction_begin(MyWorker);
	query_write(
		"DELETE FROM ranking._redis_key WHERE board_id = $1 AND (key = ANY ($2) OR url <> $3)",
		ARG_INT32(MyWorker->board->id), names_argument(swept), ARG_STRING(ranking_redis_url));
	query_write("INSERT INTO ranking._redis_key SELECT $1, unnest($2), $3 ON CONFLICT DO NOTHING",
	            ARG_INT32(MyWorker->board->id), names_argument(recorded),
	            ARG_STRING(ranking_redis_url));
	if (claim_changed)
		query_write("UPDATE ranking._claim SET yielded = $2, take_over = $3 WHERE board_id = $1",
		            ARG_INT32(MyWorker->board->id),
		            yielded ? ARG_STRING(yielded) : ARG_NULL(TEXTOID), ARG_BOOL(taking_over));
	transaction_commit(MyWorker);

	list_free(recorded);
	list_free_deep(swept);
	recorded = swept = NIL;
	claim_changed = false;
}
