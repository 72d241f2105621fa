/*
 * Learns the topology from one server, the seed. That is a sentinel, or any server in the URL or in
 * the last slot map. A seed that fails is replaced by the next, and the client fails when all have.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/redis/routing.h"

/* A master that was replaced may go on taking writes, so only a sentinel can tell of a failover. */
#define SENTINEL_CHECK_MS 1000

/* In a reply to CLUSTER SLOTS, a range is its first and last slot, its master, then replicas. */
#define RANGE_MASTER 2

#define connection_at(node) dlist_container(Connection, link, node)

static Connection *
find_connection(Routing *routing, const Address *address)
{
	dlist_iter each;

	dlist_foreach (each, &routing->connections)
	{
		Connection *known = connection_at(each.cur);

		if (known->address.port == address->port && strcmp(known->address.host, address->host) == 0)
			return known;
	}

	Connection *connection = connection_create(&routing->target, address);

	dlist_push_tail(&routing->connections, &connection->link);
	return connection;
}

static Connection *
list_server(Routing *routing, const char *host, long port)
{
	Address address = {.port = (int) port};

	if (port < 1 || port > PG_UINT16_MAX)
		return NULL;
	strlcpy(address.host, host, sizeof(address.host));

	Connection *connection = find_connection(routing, &address);

	connection->is_listed = true;
	return connection;
}

/* Begins a new list of servers, with those in the URL. */
static void
list_url_servers(Routing *routing)
{
	const RedisUrl *url = &routing->target.url;
	dlist_iter each;

	dlist_foreach (each, &routing->connections)
		connection_at(each.cur)->is_listed = false;
	for (int i = 0; i < url->server_count; i++)
	{
		Connection *connection = find_connection(routing, &url->servers[i]);

		connection->is_listed = true;
		connection->is_sentinel = url->sentinel;
	}
}

static void
drop_unlisted(Routing *routing)
{
	dlist_mutable_iter each;

	dlist_foreach_modify (each, &routing->connections)
	{
		Connection *connection = connection_at(each.cur);

		if (!connection->is_listed && !connection_is_busy(connection) &&
		    connection != routing->seed)
		{
			dlist_delete(each.cur);
			connection_free(connection);
		}
	}
}

void
routing_reset(Routing *routing)
{
	dlist_iter each;

	dlist_foreach (each, &routing->connections)
		connection_close(connection_at(each.cur));
	routing->is_known = routing->is_asking = routing->lacks_replicas = false;
	routing->seeds_failed = 0;
}

void
routing_configure(Routing *routing, const Target *target)
{
	routing_reset(routing);
	routing->target = *target;
	while (!dlist_is_empty(&routing->connections))
		connection_free(connection_at(dlist_pop_head_node(&routing->connections)));
	list_url_servers(routing);
	routing->seed =
		target->url.server_count > 0 ? connection_at(dlist_head_node(&routing->connections)) : NULL;
}

static bool
seeks_replica(const Routing *routing)
{
	return routing->target.prefers_replicas && !routing->lacks_replicas;
}

static void
ask_seed(Routing *routing)
{
	Connection *seed = routing->seed;

	routing->is_asking = true;
	routing->asked_at = GetCurrentTimestamp();
	if (seed->is_sentinel)
		connection_send(seed,
		                request_of(REQUEST_TOPOLOGY, "SENTINEL",
		                           seeks_replica(routing) ? "REPLICAS" : "GET-MASTER-ADDR-BY-NAME",
		                           routing->target.url.master));
	else
		seed->wanted = seed->stream.state == STREAM_CLOSED; /* pump_seed asks once it is open */
}

void
routing_prepare(Routing *routing)
{
	if (routing->is_asking)
		return;
	if (!routing->is_known ||
	    (routing->target.url.sentinel && !seeks_replica(routing) &&
	     TimestampDifferenceExceeds(routing->asked_at, GetCurrentTimestamp(), SENTINEL_CHECK_MS)))
		ask_seed(routing);
}

void
routing_invalidate(Routing *routing, Connection *sender)
{
	routing->is_known = false;
	if (!routing->is_asking && !routing->target.url.sentinel)
		routing->seed = sender;
}

Connection *
routing_pick(Routing *routing, const Request *request)
{
	if (request->ask)
		return find_connection(routing, request->ask);
	if (routing->only)
		return routing->only;

	const ClusterShard *shard = &routing->slots[request->slot];

	return request->shard_master ? shard->master : shard->preferred;
}

/* Sends all commands to one server from now on, or by the slot map if that server is NULL. */
static void
use_topology(Routing *routing, Connection *only)
{
	routing->only = only;
	routing->is_known = true;
	routing->is_asking = false;
	routing->seeds_failed = 0;
}

static void
learn_master(Routing *routing, const redisReply *reply)
{
	const redisReply *host = reply_element(reply, 0, REDIS_REPLY_STRING);
	const redisReply *port = reply_element(reply, 1, REDIS_REPLY_STRING);
	Connection *master =
		host && port ? list_server(routing, host->str, strtol(port->str, NULL, 10)) : NULL;

	if (master == NULL)
	{
		connection_fail(routing->seed, "knows no master named \"%s\"; check %s",
		                routing->target.url.master, routing->target.setting);
		return;
	}
	list_url_servers(routing);
	master->is_listed = true;
	use_topology(routing, master);
}

/* Backends spread over the healthy replicas by their process ids. */
static void
learn_replica(Routing *routing, const redisReply *reply)
{
	size_t count = reply->type == REDIS_REPLY_ARRAY ? reply->elements : 0;

	for (size_t i = 0; i < count; i++)
	{
		const redisReply *entry = reply->element[(MyProcPid + i) % count];
		Connection *replica;

		if (strcmp(reply_field(entry, "flags"), "slave") == 0 &&
		    strcmp(reply_field(entry, "master-link-status"), "ok") == 0 &&
		    (replica = list_server(routing, reply_field(entry, "ip"),
		                           strtol(reply_field(entry, "port"), NULL, 10))))
		{
			use_topology(routing, replica);
			return;
		}
	}
	routing->lacks_replicas = true;
	ask_seed(routing);
}

/* A node whose host is empty is on the same host as the seed. */
static Connection *
list_cluster_node(Routing *routing, const redisReply *node)
{
	const redisReply *host = reply_element(node, 0, REDIS_REPLY_STRING);
	const redisReply *port = reply_element(node, 1, REDIS_REPLY_INTEGER);

	return list_server(routing, host && host->len > 0 ? host->str : routing->seed->address.host,
	                   port ? port->integer : 0);
}

/* Every node is listed, since any of them may have to be the seed after a failover. */
static void
learn_range(Routing *routing, const redisReply *range)
{
	const redisReply *first = reply_element(range, 0, REDIS_REPLY_INTEGER);
	const redisReply *last = reply_element(range, 1, REDIS_REPLY_INTEGER);
	ClusterShard shard = {
		list_cluster_node(routing, reply_element(range, RANGE_MASTER, REDIS_REPLY_ARRAY))};

	if (first == NULL || last == NULL || shard.master == NULL)
		return;

	size_t replicas = range->elements - RANGE_MASTER - 1;

	shard.preferred = shard.master;
	for (size_t i = 0; i < replicas; i++)
	{
		Connection *replica = list_cluster_node(routing, range->element[RANGE_MASTER + 1 + i]);

		if (replica && routing->target.prefers_replicas && i == MyProcPid % replicas)
			shard.preferred = replica;
	}
	for (int64 slot = Max(first->integer, 0); slot <= Min(last->integer, CLUSTER_SLOTS - 1); slot++)
		routing->slots[slot] = shard;
}

/* A slot that nobody serves goes to the seed, whose refusal will say so. */
static void
learn_slots(Routing *routing, const redisReply *reply)
{
	const redisReply *range;

	/* Each range can cost a connection and a pass over the slots. */
	if (reply_element(reply, CLUSTER_SLOTS, REDIS_REPLY_ARRAY))
	{
		connection_fail(routing->seed, "lists more ranges than a Cluster has slots; check %s",
		                routing->target.setting);
		return;
	}
	if (routing->slots == NULL)
		routing->slots = MemoryContextAlloc(TopMemoryContext, CLUSTER_SLOTS * sizeof(ClusterShard));
	for (int slot = 0; slot < CLUSTER_SLOTS; slot++)
		routing->slots[slot] = (ClusterShard){routing->seed, routing->seed};
	list_url_servers(routing);
	routing->seed->is_listed = true;
	for (size_t i = 0; (range = reply_element(reply, i, REDIS_REPLY_ARRAY)); i++)
		learn_range(routing, range);
	use_topology(routing, NULL);
}

typedef struct Delivery
{
	Routing *routing;
	AnswerHandler handler;
	void *context;
} Delivery;

static void
deliver(Connection *connection, Request *request, const redisReply *reply, void *context)
{
	const Delivery *delivery = context;
	Routing *routing = delivery->routing;

	if (request->kind == REQUEST_COMMAND)
	{
		delivery->handler(connection, request, reply, delivery->context);
		return;
	}
	request_free(request);
	if (connection->is_sentinel && seeks_replica(routing))
		learn_replica(routing, reply);
	else if (reply->type == REDIS_REPLY_ERROR)
		connection_refused(connection, reply);
	else if (connection->is_sentinel)
		learn_master(routing, reply);
	else
		learn_slots(routing, reply);
}

/* Moves on to the next seed. Returns false if all have failed and the topology is unknown. */
static bool
replace_seed(Routing *routing)
{
	dlist_head *all = &routing->connections;
	bool wants_sentinel = routing->target.url.sentinel;
	dlist_node *node = &routing->seed->link;
	int seeds = 0;
	dlist_iter each;

	connection_close(routing->seed);
	do
		node = dlist_has_next(all, node) ? dlist_next_node(all, node) : dlist_head_node(all);
	while (connection_at(node)->is_sentinel != wants_sentinel);
	routing->seed = connection_at(node);
	routing->is_asking = false;
	if (routing->is_known)
		return true;

	dlist_foreach (each, all)
		seeds += connection_at(each.cur)->is_sentinel == wants_sentinel;
	if (++routing->seeds_failed >= seeds)
		return false;
	ask_seed(routing);
	return true;
}

/* Goes on until the topology is learnt, there is a reply to wait for, or no seed is left. */
static bool
pump_seed(Routing *routing, Delivery *delivery)
{
	while (routing->is_asking)
	{
		Connection *seed = routing->seed;

		if (!connection_pump(seed, deliver, delivery))
		{
			strlcpy(routing->failure, seed->failure, FAILURE_BYTES);
			if (!replace_seed(routing))
				return false;
		}
		else if (connection_is_busy(seed) || !routing->is_asking)
			break;
		else if (seed->in_cluster)
			connection_send(seed, request_of(REQUEST_TOPOLOGY, "CLUSTER", "SLOTS"));
		else
			use_topology(routing, seed);
	}
	return true;
}

bool
routing_pump(Routing *routing, AnswerHandler handler, void *context)
{
	Delivery delivery = {routing, handler, context};
	dlist_iter each;

	if (!pump_seed(routing, &delivery))
		return false;
	dlist_foreach (each, &routing->connections)
	{
		Connection *connection = connection_at(each.cur);

		if ((connection != routing->seed || !routing->is_asking) &&
		    !connection_pump(connection, deliver, &delivery))
		{
			strlcpy(routing->failure, connection->failure, FAILURE_BYTES);
			return false;
		}
	}
	drop_unlisted(routing);
	return true;
}
