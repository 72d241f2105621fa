/* A command in wire format, on its way to a server and back. */
#ifndef RANKING_REDIS_REQUEST_H
#define RANKING_REDIS_REQUEST_H

#include "datatype/timestamp.h"
#include "lib/ilist.h"

#include "common/redis/command.h"
#include "common/redis/reply.h"
#include "common/redis/url.h"

typedef enum RequestKind
{
	REQUEST_COMMAND, /* one that was given to redis_send */
	REQUEST_TOPOLOGY,

	/* A connection sends these by itself and keeps their replies. */
	REQUEST_AUTH,
	REQUEST_HELLO,
	REQUEST_SETUP
} RequestKind;

typedef struct Request
{
	dlist_node link;
	RequestKind kind;
	RedisCallback callback;
	void *context;
	RedisScript *script;
	int slot;
	bool shard_master;
	TimestampTz refused_at; /* when a server first asked for a retry, or 0 */
	Address *ask;           /* where to send it next, whatever the slot map says */
	int length;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} Request;

/* Requests live in TopMemoryContext until freed. words ends with NULL. */
extern Request *request_from_command(const RedisCommand *command);
extern Request *request_from_words(RequestKind kind, const char *const *words);
#define request_of(kind, ...) request_from_words(kind, (const char *const[]){__VA_ARGS__, NULL})

extern void request_free(Request *request);
extern void requests_free(dlist_head *requests);

/* Moves all of one list to the front of another. */
extern void requests_put_back(dlist_head *from, dlist_head *to);

static inline Request *
requests_pop(dlist_head *requests)
{
	return dlist_container(Request, link, dlist_pop_head_node(requests));
}

#endif
