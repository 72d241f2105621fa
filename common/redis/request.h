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
	REQUEST_COMMAND, /* the client's caller's */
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
	TimestampTz refused_at; /* when a server first sent it back, or 0 */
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

/* An array's element if it exists and has this type, or else NULL. The array may be NULL too. */
extern const redisReply *reply_element(const redisReply *reply, size_t index, int type);

/* A string from an array of names and values; empty if there is none. */
extern const char *reply_field(const redisReply *reply, const char *name);

#endif
