/*
 * A pipelining Redis client that never blocks outside PostgreSQL's latch wait. It hides the
 * topology: one server, Sentinel or Cluster, over TCP, TLS or a Unix socket.
 *
 * Nothing here raises an ERROR for what Redis or the network does, and no message holds a secret.
 */
#ifndef RANKING_REDIS_CLIENT_H
#define RANKING_REDIS_CLIENT_H

#include "common/redis/command.h"
#include "common/redis/reply.h"

typedef struct RedisClient RedisClient;

typedef enum RedisRole
{
	REDIS_WRITER, /* ranking.redis_url */
	REDIS_READER  /* ranking.redis_read_url if that is set */
} RedisRole;

/*
 * A client lives as long as the process. It connects when there is something to send, by the
 * settings then in force. It fails when a server that owes a reply has been silent for timeout_ms.
 */
extern RedisClient *redis_create(RedisRole role, int timeout_ms);

/* Queues a copy of the command. */
extern void redis_send(RedisClient *client, const RedisCommand *command, RedisCallback callback,
                       void *context);

/*
 * Connects, writes and reads as far as is possible without waiting. Returns false if the client has
 * failed: it has then been reset, and redis_failure names the cause and the cure.
 */
extern bool redis_pump(RedisClient *client);
extern const char *redis_failure(const RedisClient *client);

extern int redis_unanswered(const RedisClient *client);

/* Closes every connection and forgets unanswered commands, without calling back. */
extern void redis_reset(RedisClient *client);

/*
 * Sleeps until the client can make progress, the latch is set, other is readable (unless it is
 * PGINVALID_SOCKET) or the time is up. Resets the latch and checks for interrupts.
 */
extern void redis_sleep(RedisClient *client, pgsocket other, long timeout_ms);

/*
 * Pumps and sleeps until every command is answered. Returns false if the client has failed. The
 * client is reset if an ERROR, such as a cancel, passes through.
 */
extern bool redis_finish(RedisClient *client);

#endif
