/* Which server holds which key: one server, the one that Sentinel names, or a Cluster's shards. */
#ifndef RANKING_REDIS_ROUTING_H
#define RANKING_REDIS_ROUTING_H

#include "common/redis/connection.h"

typedef struct Shard
{
	Connection *master;
	Connection *preferred; /* a replica, if the target prefers them and there is one */
} Shard;

/* A zeroed one may be configured. */
typedef struct Routing
{
	Target target;
	dlist_head connections; /* the URL's servers, then those heard of */

	bool is_known;    /* so commands can be routed */
	Connection *only; /* outside a Cluster */
	Shard *slots;     /* inside one */

	Connection *guide; /* the server to ask for the topology */
	bool is_asking;
	bool lacks_replicas; /* says the sentinel, so ask it for the master */
	int guides_failed;
	TimestampTz asked_at;

	char failure[FAILURE_BYTES];
} Routing;

/* Forgets every server and starts from those in target.url, if there are any. */
extern void routing_configure(Routing *routing, const Target *target);

/* Closes every connection and forgets the topology, but not the servers that might tell it. */
extern void routing_reset(Routing *routing);

/* Asks for the topology if it is unknown, or due to be checked. Call it before sending. */
extern void routing_prepare(Routing *routing);

/* The topology has changed, and this server knows how. */
extern void routing_doubt(Routing *routing, Connection *witness);

/* The topology must be known. */
extern Connection *routing_pick(Routing *routing, const Request *request);

/* Pumps every connection. Returns false, with failure set, if commands can't be delivered. */
extern bool routing_pump(Routing *routing, AnswerHandler handler, void *context);

#endif
