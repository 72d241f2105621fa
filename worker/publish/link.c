/* Holds the lease, which keeps a physical copy of the database from writing beside the original. */
#include "postgres.h"

#include "common/pg_prng.h"

#include "common/redis/keys.h"
#include "worker/publish/link.h"
#include "worker/publish/ownership.h"
#include "common/redis/set_scripts.h"
#include "worker/worker.h"

#define TIMEOUT_MS 4000
#define LEASE_MS 4000
#define RENEW_MS 500
#define FIRST_BACKOFF_MS 100
#define MAX_BACKOFF_MS 2000
#define LEASE_BYTES 256

RedisClient *LinkClient;

static uint64 generation;
static bool failed;
static int backoff_ms;
static bool cramped;
static bool overflowed;

static bool asking;
static int64 asked_ms;
static int64 next_ask_ms;
static int64 held_until_ms;
static char rival[LEASE_BYTES]; /* another's lease, as last seen */

void
link_start(void)
{
	LinkClient = redis_create(REDIS_WRITER, TIMEOUT_MS);
}

uint64
link_generation(void)
{
	return generation;
}

bool
link_is_up(void)
{
	return generation != 0 && !failed && !ownership_has_yielded() && clock_ms() < held_until_ms;
}

void
link_doubt(void)
{
	held_until_ms = 0;
	asked_ms = -LEASE_MS; /* an answer that is on its way proves nothing */
	next_ask_ms = 0;
}

void
link_note_success(void)
{
	backoff_ms = 0;
	cramped = false;
	trouble_clear(MyWorker, TROUBLE_REDIS);
}

bool
link_is_cramped(void)
{
	return cramped;
}

bool
link_take_overflow(void)
{
	bool taken = overflowed;

	overflowed = false;
	return taken;
}

bool
link_accepts(const redisReply *reply)
{
	if (reply->type != REDIS_REPLY_ERROR)
		return true;

	bool is_full = strncmp(reply->str, "OOM", 3) == 0;

	overflowed |= is_full && (generation != 0 || !cramped);
	cramped |= is_full;
	if (!failed)
		trouble_report(MyWorker, TROUBLE_REDIS, "Redis refused a write: %.*s%s",
		               (int) strcspn(reply->str, "."), reply->str,
		               is_full ? ": raise its maxmemory" : "");
	failed = true;
	return false;
}

static void
go_down(void)
{
	redis_reset(LinkClient);
	pg_atomic_write_u64(&MyWorker->slot->generation, 0);
	generation = 0;
	failed = asking = false;
	backoff_ms = Min(Max(backoff_ms * 2, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
	next_ask_ms = clock_ms() + backoff_ms;
}

/* A lease that is not renewed is from before a restart or a failover, and will soon expire. */
static void
meet_rival(const char *lease)
{
	if (rival[0] != '\0' && strncmp(rival, lease, LEASE_BYTES - 1) != 0)
		ownership_yield(
			psprintf("another server is writing the keys %s:*", MyWorker->board->key_prefix));
	strlcpy(rival, lease, LEASE_BYTES);
	failed = true;
	backoff_ms = 0;
}

static void
take_lease_reply(const redisReply *reply, void *context)
{
	asking = false;
	if (!link_accepts(reply))
		return;
	if (reply->type == REDIS_REPLY_STRING)
	{
		meet_rival(reply->str);
		return;
	}

	rival[0] = '\0';
	held_until_ms = asked_ms + LEASE_MS;
	if (generation == 0)
	{
		/* Only ever compared for equality, so no counter has to survive a failover. */
		generation = pg_prng_uint64_range(&pg_global_prng_state, 1, PG_INT64_MAX);
		pg_atomic_write_u64(&MyWorker->slot->generation, generation);
	}
}

static void
ask_for_lease(void)
{
	RedisCommand command = {0};

	asking = true;
	asked_ms = clock_ms();
	next_ask_ms = asked_ms + RENEW_MS;
	redis_begin_script(&command, &script_lease, 1);
	redis_add_key(&command, text_of(lease_key(MyWorker->board)));
	redis_add(&command, text_of(lease_holder(MyWorker->board->owner)));
	redis_add_int(&command, asked_ms);
	redis_add_int(&command, LEASE_MS);
	redis_add_int(&command, ownership_takes_over());
	redis_send(LinkClient, &command, take_lease_reply, NULL);
}

void
link_pump(void)
{
	if (!asking && !ownership_has_yielded() && clock_ms() >= next_ask_ms)
		ask_for_lease();
	if (redis_unanswered(LinkClient) > 0 && !redis_pump(LinkClient))
	{
		trouble_report(MyWorker, TROUBLE_REDIS, "%s", redis_failure(LinkClient));
		failed = true;
	}
	if (failed || (generation != 0 && ownership_has_yielded()))
		go_down();
}
