/* Finds a key's server: the only one, the one that Sentinel names, or a shard of a Cluster. */
#ifndef RANKING_REDIS_ROUTING_H
#define RANKING_REDIS_ROUTING_H

#include "common/redis/connection.h"

typedef struct ClusterShard
{
	Connection *master;
	Connection *preferred; /* a replica, if the target prefers them and there is one */
} ClusterShard;

/* Start with a zeroed struct, and call routing_configure. */
typedef struct Routing
{
	Target target;
	dlist_head connections; /* the URL's servers, then those that the topology named */

	bool is_known;       /* the topology is known, so commands can be routed */
	Connection *only;    /* the server for all keys, or NULL in a Cluster */
	ClusterShard *slots; /* a Cluster's servers, by slot */

	Connection *seed; /* the server to ask for the topology */
	bool is_asking;
	bool lacks_replicas; /* the sentinel knows no healthy replica, so the master is used */
	int seeds_failed;
	TimestampTz asked_at;

	char failure[FAILURE_BYTES];
} Routing;

/* Forgets every server and starts from those in target.url, if there are any. */
extern void routing_configure(Routing *routing, const Target *target);

/* Closes every connection and forgets the topology, but not the servers that might tell it. */
extern void routing_reset(Routing *routing);

/* Asks for the topology if it is unknown, or due to be checked. Call it before sending. */
extern void routing_prepare(Routing *routing);

/* Forgets the topology because this server has said that it changed, and will ask that server. */
extern void routing_invalidate(Routing *routing, Connection *sender);

/* Returns the connection for a request. The topology must be known. */
extern Connection *routing_pick(Routing *routing, const Request *request);

/* Pumps every connection. Returns false, with failure set, if commands can't be delivered. */
extern bool routing_pump(Routing *routing, AnswerHandler handler, void *context);

#endif
