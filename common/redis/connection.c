/* Writes requests to one server and pairs them with its replies, in order and under a deadline. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/redis/connection.h"
#include "common/redis/handshake.h"
#include "common/redis/parser.h"

/* Requests are gathered into writes of about this size, so a long queue is never copied whole. */
#define WRITE_BYTES (128 * 1024)
#define READ_BYTES (32 * 1024)

Connection *
connection_create(const Target *target, const Address *address)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Connection *connection = palloc0(sizeof(Connection));

	connection->target = target;
	connection->address = *address;
	initStringInfo(&connection->output);
	MemoryContextSwitchTo(caller);
	return connection;
}

void
connection_forget_scripts(Connection *connection)
{
	list_free(connection->scripts);
	connection->scripts = NIL;
}

static void
forget_reply(Connection *connection)
{
	freeReplyObject(connection->reply);
	connection->reply = NULL;
}

/* Closes the socket but keeps the requests, so the connection opens again if there are any. */
static void
hang_up(Connection *connection)
{
	stream_close(&connection->stream);
	if (connection->parser)
		redisReaderFree(connection->parser);
	connection->parser = NULL;
	forget_reply(connection);
	connection_forget_scripts(connection);
	resetStringInfo(&connection->output);
	requests_put_back(&connection->sent, &connection->unsent);
	connection->handshakes = 0;
	connection->maybe_stale = false;
}

void
connection_close(Connection *connection)
{
	hang_up(connection);
	requests_free(&connection->unsent);
	connection->wanted = false;
	connection->failure[0] = '\0';
}

void
connection_free(Connection *connection)
{
	connection_close(connection);
	pfree(connection->output.data);
	pfree(connection);
}

static bool
has_failed(const Connection *connection)
{
	return connection->failure[0] != '\0';
}

void
connection_fail(Connection *connection, const char *format, ...)
{
	const Address *address = &connection->address;
	char *failure = connection->failure;
	va_list arguments;

	if (has_failed(connection))
		return;

	int length =
		snprintf(failure, FAILURE_BYTES, address->port ? "%s at %s:%d " : "%s at %s ",
	             connection->is_sentinel ? "Sentinel" : "Redis", address->host, address->port);

	va_start(arguments, format);
	vsnprintf(failure + length, FAILURE_BYTES - length, format, arguments);
	va_end(arguments);

	/* A server's words may not be valid in the database's encoding. */
	for (char *c = failure; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
}

void
connection_refused(Connection *connection, const redisReply *error)
{
	const char *cure = "check the URL, and that the server is Redis 7 or later, or Valkey";

	if (reply_is_error(error, "NOAUTH"))
		cure = "put its password in a file and name that in ranking.redis_password_file";
	else if (reply_is_error(error, "NOPERM"))
		cure = "allow this in the user's ACL rules";
	else if (reply_is_error(error, "READONLY"))
		cure = "ranking.redis_url must lead to the master";
	else if (reply_is_error(error, "LOADING") || reply_is_error(error, "BUSY"))
		cure = "wait for it to finish";
	else if (reply_is_error(error, "MASTERDOWN") || reply_is_error(error, "CLUSTERDOWN"))
		cure = "bring its master back, or wait for the failover";
	connection_fail(connection, "answered \"%.160s\"; %s", error->str, cure);
}

bool
connection_is_busy(const Connection *connection)
{
	return connection->wanted || !dlist_is_empty(unconstify(dlist_head *, &connection->sent)) ||
	       !dlist_is_empty(unconstify(dlist_head *, &connection->unsent));
}

static void
extend_deadline(Connection *connection)
{
	connection->deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), connection->target->timeout_ms);
}

void
connection_send(Connection *connection, Request *request)
{
	if (!connection_is_busy(connection))
		connection->maybe_stale = connection->stream.state == STREAM_OPEN;
	dlist_push_tail(&connection->unsent, &request->link);
}

static void
stage(Connection *connection, Request *request)
{
	if (dlist_is_empty(&connection->sent))
		extend_deadline(connection);
	dlist_push_tail(&connection->sent, &request->link);
	appendBinaryStringInfo(&connection->output, request->bytes, request->length);
}

static void
stage_handshakes(Connection *connection, dlist_head *requests)
{
	for (; !dlist_is_empty(requests); connection->handshakes++)
		stage(connection, requests_pop(requests));
}

/* A script is loaded just ahead of its first use, so the pipeline neither waits nor reorders. */
static void
stage_next(Connection *connection)
{
	const Request *next = dlist_head_element(Request, link, &connection->unsent);

	if (next->script && !list_member_ptr(connection->scripts, next->script))
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		connection->scripts = lappend(connection->scripts, next->script);
		MemoryContextSwitchTo(caller);
		stage(connection, request_of(REQUEST_SETUP, "SCRIPT", "LOAD", next->script->source));
	}
	if (next->ask)
		stage(connection, request_of(REQUEST_SETUP, "ASKING"));
	stage(connection, requests_pop(&connection->unsent));
}

static bool
is_open(const Connection *connection)
{
	return connection->stream.state == STREAM_OPEN && !has_failed(connection);
}

static void
write_requests(Connection *connection)
{
	StringInfo output = &connection->output;
	bool was_blocked = output->len > 0;

	while (is_open(connection))
	{
		if (output->len == 0)
			while (connection->handshakes == 0 && output->len < WRITE_BYTES &&
			       !dlist_is_empty(&connection->unsent))
				stage_next(connection);
		if (output->len == 0)
			return;

		int written = stream_write(&connection->stream, output->data + output->cursor,
		                           output->len - output->cursor);

		if (written == 0)
			return;

		/* Only a server that is reading makes room in a full socket. */
		if (was_blocked)
			extend_deadline(connection);
		output->cursor += written;
		if (output->cursor == output->len)
			resetStringInfo(output);
	}
}

/* Fails the connection if the handshake has returned a failure, which this frees. */
static void
fail_handshake(Connection *connection, char *failure)
{
	if (failure == NULL)
		return;
	connection_fail(connection, "%s", failure);
	pfree(failure);
}

static void
continue_handshake(Connection *connection, RequestKind answered, dlist_head *next)
{
	const Target *target = connection->target;
	const redisReply *reply = connection->reply;

	if (answered == REQUEST_AUTH)
		fail_handshake(connection, handshake_check_login(target, connection->is_sentinel, reply));
	else if (reply->type == REDIS_REPLY_ERROR)
		connection_refused(connection, reply);
	else if (answered == REQUEST_HELLO)
	{
		connection->in_cluster = handshake_is_cluster(reply);
		fail_handshake(connection,
		               handshake_check_server(target, connection->is_sentinel, reply, next));
	}
}

static void
take_reply(Connection *connection, AnswerHandler handler, void *context)
{
	if (dlist_is_empty(&connection->sent))
	{
		connection_fail(connection, "sent a reply that was not asked for; check that it is Redis");
		return;
	}

	Request *request = requests_pop(&connection->sent);

	if (request->kind == REQUEST_COMMAND || request->kind == REQUEST_TOPOLOGY)
	{
		handler(connection, request, connection->reply, context);
		return;
	}

	dlist_head next = {0};

	continue_handshake(connection, request->kind, &next);
	request_free(request);
	stage_handshakes(connection, &next);
	if (connection->handshakes > 0 && --connection->handshakes == 0)
		connection->wanted = false;
}

static void
parse_replies(Connection *connection, AnswerHandler handler, void *context)
{
	while (!has_failed(connection))
	{
		const char *fault = parser_next(connection->parser, &connection->reply);

		if (fault != NULL)
			connection_fail(connection, "sent something unreadable (%s); check %s", fault,
			                connection->target->setting);
		if (connection->reply == NULL)
			return;
		take_reply(connection, handler, context);
		forget_reply(connection);
	}
}

static void
read_replies(Connection *connection, AnswerHandler handler, void *context)
{
	char buffer[READ_BYTES];

	connection->readable = false;
	for (bool more = true; more && is_open(connection); more = connection->stream.has_more)
	{
		int length = stream_read(&connection->stream, buffer, sizeof(buffer));

		if (length == 0)
			return;
		connection->maybe_stale = false;
		extend_deadline(connection);

		/* If this fails, so does the parsing that follows. */
		(void) redisReaderFeed(connection->parser, buffer, length);
		parse_replies(connection, handler, context);

		/* A server that keeps sending could hold this loop for ever. */
		if (connection->stream.has_more)
			CHECK_FOR_INTERRUPTS();
	}
}

static void
open_connection(Connection *connection)
{
	dlist_head handshakes = {0};

	connection->parser = parser_create();
	fail_handshake(connection, handshake_begin(connection->target, &handshakes));
	stage_handshakes(connection, &handshakes);
	if (!has_failed(connection))
		stream_open(&connection->stream, &connection->address, &connection->target->url);
}

/* Reads before it writes, and only if a reply may be there, which saves a system call. */
static void
exchange(Connection *connection, AnswerHandler handler, void *context)
{
	StreamState before = connection->stream.state;

	if (before == STREAM_CLOSED)
		open_connection(connection);
	if (before != STREAM_OPEN)
		stream_advance(&connection->stream);
	else if (connection->readable || !dlist_is_empty(&connection->sent))
		read_replies(connection, handler, context);
	if (connection->stream.state != before)
		extend_deadline(connection);
	write_requests(connection);
}

static const char *
cure_for_timeout(const Stream *stream)
{
	if (stream->state == STREAM_LOOKING_UP)
		return "check the name server";
	if (stream->state == STREAM_SECURING)
		return "check that it is running and that the port speaks TLS";
	return "check that it is running and that the network lets PostgreSQL reach it";
}

bool
connection_pump(Connection *connection, AnswerHandler handler, void *context)
{
	const Stream *stream = &connection->stream;

	while (connection_is_busy(connection) || (connection->readable && is_open(connection)))
	{
		exchange(connection, handler, context);
		if (has_failed(connection) || stream->state != STREAM_CLOSED)
			break;

		/* A server may close an idle connection, so try a new one before failing. */
		if (connection->maybe_stale || !connection_is_busy(connection))
			hang_up(connection);
		else
		{
			connection_fail(connection, "%s; %s", stream->problem, stream->cure);
			break;
		}
	}
	if (connection_is_busy(connection) && GetCurrentTimestamp() >= connection->deadline)
		connection_fail(connection, "has not answered for %d ms; %s",
		                connection->target->timeout_ms, cure_for_timeout(stream));
	return !has_failed(connection);
}
