/* Holds the lease, and starts a new generation after each failure. */
#include "postgres.h"

#include "common/pg_prng.h"

#include "common/redis/keys.h"
#include "common/redis/set_scripts.h"
#include "worker/publish/link.h"

#define TIMEOUT_MS 4000
#define RENEW_MS 500
#define FIRST_BACKOFF_MS 100
#define MAX_BACKOFF_MS 2000

void
link_init(Link *link, Worker *worker, Claim *claim)
{
	*link =
		(Link){.worker = worker, .claim = claim, .client = redis_create(REDIS_WRITER, TIMEOUT_MS)};
}

bool
link_is_up(const Link *link)
{
	return link->generation != 0 && !link->failed && !claim_has_yielded(link->claim) &&
	       clock_ms() < link->held_until_ms;
}

void
link_doubt(Link *link)
{
	link->held_until_ms = 0;
	link->asked_ms = -LEASE_MS; /* An answer that is already on its way proves nothing. */
	link->next_ask_ms = 0;
}

void
link_note_success(Link *link)
{
	link->backoff_ms = 0;
	link->redis_is_full = false;
	trouble_clear(link->worker, TROUBLE_REDIS);
}

bool
link_take_overflow(Link *link)
{
	bool taken = link->overflowed;

	link->overflowed = false;
	return taken;
}

static void
note_refusal(Link *link, const char *error)
{
	bool is_full = strncmp(error, "OOM", 3) == 0;

	link->overflowed |= is_full && (link->generation != 0 || !link->redis_is_full);
	link->redis_is_full |= is_full;
	if (!link->failed)
		trouble_report(link->worker, TROUBLE_REDIS, "Redis refused a write: %.*s%s",
		               (int) strcspn(error, "."), error, is_full ? ": raise its maxmemory" : "");
}

bool
link_accepts(Link *link, const redisReply *reply, int type)
{
	if (reply->type == type)
		return true;

	if (reply->type == REDIS_REPLY_ERROR)
		note_refusal(link, reply->str);
	else if (!link->failed)
		trouble_report(
			link->worker, TROUBLE_REDIS,
			"Redis sent a reply of an unexpected type: check that ranking.redis_url names Redis 7 or later, or Valkey");
	link->failed = true;
	return false;
}

static void
set_generation(Link *link, uint64 generation)
{
	link->generation = generation;
	pg_atomic_write_u64(&link->worker->slot->generation, generation);
}

static void
go_down(Link *link)
{
	redis_reset(link->client);
	set_generation(link, 0);
	link->failed = link->asking = false;
	link->backoff_ms = Min(Max(link->backoff_ms * 2, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
	link->next_ask_ms = clock_ms() + link->backoff_ms;
}

/* A lease that is not being renewed dates from before a restart or a failover, and soon expires. */
static void
meet_rival(Link *link, const char *lease)
{
	if (link->rival[0] != '\0' && strncmp(link->rival, lease, LEASE_BYTES - 1) != 0)
		claim_yield(link->claim, psprintf("another server is writing the keys %s:*",
		                                  board_own_list(link->worker->board)->key_prefix));
	strlcpy(link->rival, lease, LEASE_BYTES);
	link->failed = true;
	link->backoff_ms = 0;
}

static void
take_lease_reply(const redisReply *reply, void *context)
{
	Link *link = context;

	link->asking = false;
	if (reply->type == REDIS_REPLY_STRING)
	{
		meet_rival(link, reply->str);
		return;
	}
	if (!link_accepts(link, reply, REDIS_REPLY_INTEGER))
		return;

	link->rival[0] = '\0';
	link->held_until_ms = link->asked_ms + LEASE_MS;

	/* Generations are only compared for equality, so no counter has to survive a failover. */
	if (link->generation == 0)
		set_generation(link, pg_prng_uint64_range(&pg_global_prng_state, 1, PG_INT64_MAX));
}

static void
ask_for_lease_if_due(Link *link)
{
	const Board *board = link->worker->board;
	RedisCommand command = {0};

	if (link->asking || claim_has_yielded(link->claim) || clock_ms() < link->next_ask_ms)
		return;
	link->asking = true;
	link->asked_ms = clock_ms();
	link->next_ask_ms = link->asked_ms + RENEW_MS;
	redis_begin_script(&command, &script_lease, 1);
	redis_add_key(&command, text_of(lease_key(board)));
	redis_add(&command, text_of(lease_holder(board->owner)));
	redis_add_int(&command, link->asked_ms);
	redis_add_int(&command, LEASE_MS);
	redis_add_int(&command, link->claim->taking_over);
	redis_send(link->client, &command, take_lease_reply, link);
}

void
link_pump(Link *link)
{
	ask_for_lease_if_due(link);
	if (redis_unanswered(link->client) > 0 && !redis_pump(link->client))
	{
		trouble_report(link->worker, TROUBLE_REDIS, "%s", redis_failure(link->client));
		link->failed = true;
	}
	if (link->failed || (link->generation != 0 && claim_has_yielded(link->claim)))
		go_down(link);

	/* The replies may have cast doubt on the lease, or have brought one that has run out since. */
	ask_for_lease_if_due(link);
}
