/*
 * The worker's right to write to Redis: a connection, the lease and a generation.
 *
 * The lease keeps a physical copy of the database from writing beside the original. After any
 * failure it is unknown what Redis holds, so the link starts a new generation, and every set is
 * written again.
 */
#ifndef RANKING_LINK_H
#define RANKING_LINK_H

#include "common/redis/client.h"
#include "worker/publish/claim.h"

#define LEASE_MS 4000
#define LEASE_BYTES 256

typedef struct Link
{
	Worker *worker;
	Claim *claim;
	RedisClient *client;

	/* It is 0 while the link is down. Callbacks of an earlier generation are never called. */
	uint64 generation;
	int64 last_sequence; /* that was put in any stamp */
	bool failed;
	int backoff_ms;

	bool redis_is_full; /* it has run out of memory since everything was last published */
	bool overflowed;

	/* The lease. */
	bool asking;
	int64 asked_ms;
	int64 next_ask_ms;
	int64 held_until_ms;
	char rival[LEASE_BYTES]; /* another server's lease, as it was last seen */
} Link;

extern void link_init(Link *link, Worker *worker, Claim *claim);

/* Reads replies, and reconnects or renews the lease when it is time. */
extern void link_pump(Link *link);

/* Whether commands may be sent now. */
extern bool link_is_up(const Link *link);

/* For callbacks: returns false, and brings the link down, unless the reply has this type. */
extern bool link_accepts(Link *link, const redisReply *reply, int type);

/* Returns true once each time that sets which were being staged may have filled Redis. */
extern bool link_take_overflow(Link *link);

/* Someone may have taken over, so nothing more is sent until the lease has been renewed. */
extern void link_doubt(Link *link);

/* Everything has been published, so the next failure is a new one. */
extern void link_note_success(Link *link);

#endif
