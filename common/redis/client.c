/*
 * Queues commands, hands each to the right connection, and retries those that a server redirects or
 * asks to have again. While any command awaits a retry, no new one is sent, so none is overtaken.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/base/settings.h"
#include "common/redis/client.h"
#include "common/redis/routing.h"
#include "common/redis/wait_set.h"

/* The pause before the second and later retries of a command. */
#define RETRY_MS 20

struct RedisClient
{
	RedisRole role;
	int timeout_ms;
	char *url; /* this and the next four are the settings that routing now follows */
	char *password_file;
	char *ca_file;
	char *cert_file;
	char *key_file;

	Routing routing;
	WaitSet wait_set;

	dlist_head queued;
	dlist_head retries;
	TimestampTz retry_at;
	int unanswered;
	int in_flight;
	Request *answering; /* is kept here so that an ERROR in its callback does not leak it */
};

RedisClient *
redis_create(RedisRole role, int timeout_ms)
{
	RedisClient *client = MemoryContextAllocZero(TopMemoryContext, sizeof(RedisClient));

	client->role = role;
	client->timeout_ms = timeout_ms;
	return client;
}

/* Keeps a copy of a setting, and returns whether it has changed. */
static bool
track(char **copy, const char *value)
{
	char *old = *copy;

	if (old && strcmp(old, value) == 0)
		return false;
	*copy = MemoryContextStrdup(TopMemoryContext, value);
	if (old)
		pfree(old);
	return true;
}

static void
follow_settings(RedisClient *client)
{
	bool use_read_url = client->role == REDIS_READER && *ranking_redis_read_url;
	bool changed = use_read_url != client->routing.target.prefers_replicas;

	changed |= track(&client->url, use_read_url ? ranking_redis_read_url : ranking_redis_url);
	changed |= track(&client->password_file, ranking_redis_password_file);
	changed |= track(&client->ca_file, ranking_redis_ca_file);
	changed |= track(&client->cert_file, ranking_redis_cert_file);
	changed |= track(&client->key_file, ranking_redis_key_file);
	if (!changed)
		return;

	Target target = {
		.setting = use_read_url ? "ranking.redis_read_url" : "ranking.redis_url",
		.writes = client->role == REDIS_WRITER,
		.prefers_replicas = use_read_url,
		.timeout_ms = client->timeout_ms,
	};

	/* The check hook lets only the empty string fail here, and that names no server. */
	(void) redis_url_parse(client->url, &target.url);
	routing_configure(&client->routing, &target);
}

void
redis_send(RedisClient *client, const RedisCommand *command, RedisCallback callback, void *context)
{
	if (client->unanswered == 0)
		follow_settings(client);

	Request *request = request_from_command(command);

	request->callback = callback;
	request->context = context;
	dlist_push_tail(&client->queued, &request->link);
	client->unanswered++;
}

/* Parses "ASK 3999 host:6381", where an empty host means the sender's. NULL if it is malformed. */
static Address *
parse_redirection(const char *error, const Address *sender)
{
	const char *host = strrchr(error, ' ') + 1;
	const char *colon = strrchr(host, ':');
	long port = colon ? strtol(colon + 1, NULL, 10) : 0;

	if (port < 1 || port > PG_UINT16_MAX)
		return NULL;

	Address *address = MemoryContextAlloc(TopMemoryContext, sizeof(Address));

	*address = *sender;
	address->port = (int) port;
	if (colon > host)
		strlcpy(address->host, host, Min(colon - host + 1, URL_NAME_BYTES));
	return address;
}

/* Acts on an error that asks for the command to be sent again. Returns false for any other. */
static bool
prepare_retry(RedisClient *client, Connection *connection, Request *request,
              const redisReply *reply)
{
	if (reply_is_error(reply, "MOVED"))
		routing_invalidate(&client->routing, connection);
	else if (reply_is_error(reply, "ASK"))
	{
		request->ask = parse_redirection(reply->str, &connection->address);
		if (request->ask == NULL)
			connection_fail(connection, "sent the malformed redirection \"%.160s\"; check %s",
			                reply->str, connection->target->setting);
	}
	else if (reply_is_error(reply, "NOSCRIPT"))
		connection_forget_scripts(connection);
	else
		return reply_is_error(reply, "TRYAGAIN");
	return true;
}

static void
queue_retry(RedisClient *client, Connection *connection, Request *request, const redisReply *reply)
{
	TimestampTz now = GetCurrentTimestamp();

	dlist_push_tail(&client->retries, &request->link);
	if (request->refused_at == 0)
		request->refused_at = now;
	else if (TimestampDifferenceExceeds(request->refused_at, now, client->timeout_ms))
		connection_fail(connection, "still answers \"%.160s\"; finish any resharding", reply->str);
	else
		client->retry_at = TimestampTzPlusMilliseconds(now, RETRY_MS);
}

/* These errors are about the server and not the command, so reconnecting may find a better one. */
static bool
is_server_error(const redisReply *reply)
{
	static const char *const codes[] = {"READONLY", "MASTERDOWN", "CLUSTERDOWN", "LOADING",
	                                    "BUSY",     "NOAUTH",     "NOPERM"};

	for (size_t i = 0; i < lengthof(codes); i++)
		if (reply_is_error(reply, codes[i]))
			return true;
	return false;
}

static void
answer(Connection *connection, Request *request, const redisReply *reply, void *context)
{
	RedisClient *client = context;
	bool is_error = reply->type == REDIS_REPLY_ERROR;

	client->in_flight--;
	if (request->ask)
		pfree(request->ask);
	request->ask = NULL;
	if (is_error && prepare_retry(client, connection, request, reply))
	{
		queue_retry(client, connection, request, reply);
		return;
	}

	client->unanswered--;
	client->answering = request;
	if (is_error && is_server_error(reply))
		connection_refused(connection, reply);
	else if (request->callback)
		request->callback(reply, request->context);
	client->answering = NULL;
	request_free(request);
}

/* Returns the milliseconds until dispatch has work, or -1 if that depends on a server. */
static long
dispatch_due(RedisClient *client)
{
	if (!client->routing.is_known && (client->routing.is_asking || client->in_flight > 0))
		return -1;
	if (dlist_is_empty(&client->retries))
		return dlist_is_empty(&client->queued) ? -1 : 0;
	if (client->in_flight > 0)
		return -1;
	return TimestampDifferenceMilliseconds(GetCurrentTimestamp(), client->retry_at);
}

static void
dispatch(RedisClient *client)
{
	routing_prepare(&client->routing);
	if (!client->routing.is_known)
		return;
	requests_put_back(&client->retries, &client->queued);
	for (; !dlist_is_empty(&client->queued); client->in_flight++)
	{
		Request *request = requests_pop(&client->queued);

		connection_send(routing_pick(&client->routing, request), request);
	}
}

bool
redis_pump(RedisClient *client)
{
	bool is_ok = client->unanswered == 0 || client->routing.seed != NULL;

	if (!is_ok)
		strlcpy(client->routing.failure, "ranking.redis_url is empty; set it", FAILURE_BYTES);
	for (bool again = is_ok; again; again = is_ok && dispatch_due(client) == 0)
	{
		if (dispatch_due(client) == 0)
			dispatch(client);
		is_ok = routing_pump(&client->routing, answer, client);
	}
	if (!is_ok)
		redis_reset(client);
	return is_ok;
}

const char *
redis_failure(const RedisClient *client)
{
	return client->routing.failure;
}

int
redis_unanswered(const RedisClient *client)
{
	return client->unanswered;
}

void
redis_reset(RedisClient *client)
{
	routing_reset(&client->routing);
	requests_free(&client->queued);
	requests_free(&client->retries);
	if (client->answering)
		request_free(client->answering);
	client->answering = NULL;
	client->unanswered = client->in_flight = 0;
}

void
redis_sleep(RedisClient *client, pgsocket other, long timeout_ms)
{
	long due = dispatch_due(client);

	if (due >= 0 && (timeout_ms < 0 || due < timeout_ms))
		timeout_ms = due;
	wait_set_sleep(&client->wait_set, &client->routing.connections, other, timeout_ms);

	/* An idle caller will not pump, so a socket that the server closed would end every sleep. */
	if (client->unanswered == 0)
		(void) redis_pump(client);
}

bool
redis_finish(RedisClient *client)
{
	volatile bool is_ok = false;

	PG_TRY();
	{
		while ((is_ok = redis_pump(client)) && client->unanswered > 0)
			redis_sleep(client, PGINVALID_SOCKET, -1);
	}
	PG_CATCH();
	{
		redis_reset(client);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return is_ok;
}
