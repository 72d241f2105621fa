/*
 * A pipelining Redis client that never blocks outside PostgreSQL's latch wait. It hides the
 * topology: one server, Sentinel or Cluster, over TCP, TLS or a Unix socket.
 *
 * Nothing here raises an ERROR for what Redis or the network does, and no message holds a secret.
 */
#ifndef RANKING_REDIS_CLIENT_H
#define RANKING_REDIS_CLIENT_H

#include <hiredis.h>

#include "lib/stringinfo.h"

#include "common/base/text.h"

typedef struct RedisClient RedisClient;

typedef enum RedisRole
{
	REDIS_WRITER, /* ranking.redis_url */
	REDIS_READER  /* ranking.redis_read_url if that is set */
} RedisRole;

/* Declare a script as a static variable. The client loads it on each server that needs it. */
typedef struct RedisScript
{
	const char *source;
	char sha[41];
} RedisScript;

/* A command being built. Start with a zeroed one; its first use allocates its buffer. */
typedef struct RedisCommand
{
	StringInfoData arguments; /* in wire format */
	int count;
	int slot; /* of its first key */
	RedisScript *script;
	bool shard_master; /* set it after beginning, to keep the command off a Cluster's replicas */
} RedisCommand;

/* The first two begin a command, reusing the buffer. Every command must be given a key. */
extern void redis_begin(RedisCommand *command, const char *name);
extern void redis_begin_script(RedisCommand *command, RedisScript *script, int key_count);
extern void redis_add_key(RedisCommand *command, Text key);
extern void redis_add(RedisCommand *command, Text argument);
extern void redis_add_int(RedisCommand *command, int64 argument);

/*
 * redis_pump calls this once for each command, unless the client is reset first. The reply may be
 * an error, such as OOM or WRONGTYPE, and is freed after the call. MOVED, ASK, TRYAGAIN and
 * NOSCRIPT are followed up, and an error about the server (READONLY, LOADING, NOPERM and the like)
 * fails the client. The callback may be NULL, and must not call the client.
 *
 * Commands to one slot are run in the order sent, unless a redirection comes between them. Those
 * sent on an idle connection that then turns out closed are sent once more, so they may run twice.
 */
typedef void (*RedisCallback)(const redisReply *reply, void *context);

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
