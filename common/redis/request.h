/* A command in wire format, on its way to a server and back. */
#ifndef RANKING_REDIS_REQUEST_H
#define RANKING_REDIS_REQUEST_H

#include "datatype/timestamp.h"
#include "lib/ilist.h"

#include "common/redis/client.h"
#include "common/redis/url.h"

#define CLUSTER_SLOTS 16384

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

/* Whether a reply is an error that begins with this word. */
extern bool reply_is_error(const redisReply *reply, const char *code);

/* Returns an array's element, or NULL unless it exists and has this type. reply may be NULL. */
extern const redisReply *reply_element(const redisReply *reply, size_t index, int type);

/* Returns a string from an array of names and values, or an empty string if there is none. */
extern const char *reply_field(const redisReply *reply, const char *name);

#endif
