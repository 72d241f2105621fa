/* A pipeline to one server. It opens when there is something to send, and logs in by itself. */
#ifndef RANKING_REDIS_CONNECTION_H
#define RANKING_REDIS_CONNECTION_H

#include "nodes/pg_list.h"

#include "common/redis/request.h"
#include "common/redis/stream.h"
#include "common/redis/target.h"

#define FAILURE_BYTES 448

typedef struct Connection
{
	dlist_node link;
	const Target *target;
	Address address;
	bool is_sentinel;
	bool is_listed;  /* in the URL or the latest topology */
	bool in_cluster; /* known after the handshake */

	Stream stream;
	redisReader *parser;
	redisReply *reply; /* the reply being handled, kept here so that an ERROR does not leak it */
	StringInfoData output;
	List *scripts; /* the scripts that have been loaded on this connection */

	dlist_head unsent;
	dlist_head sent;
	bool wanted;      /* open it even with nothing to send */
	int handshakes;   /* how many replies must come before anything else is sent */
	bool maybe_stale; /* it has been idle, and nothing has been read since */
	bool readable;    /* the last sleep found the socket readable */
	TimestampTz deadline;

	char failure[FAILURE_BYTES]; /* empty until it fails; see connection_close */
} Connection;

/* Takes over the request. It may fail the connection, but must not close or free any. */
typedef void (*AnswerHandler)(Connection *connection, Request *request, const redisReply *reply,
                              void *context);

extern Connection *connection_create(const Target *target, const Address *address);
extern void connection_free(Connection *connection);

/* Drops the connection's requests and its failure, after which it can be used again. */
extern void connection_close(Connection *connection);

/* Takes over the request. */
extern void connection_send(Connection *connection, Request *request);

/* Reads and writes as far as it can without waiting. Returns false if the connection has failed. */
extern bool connection_pump(Connection *connection, AnswerHandler handler, void *context);

/* Whether the connection is opening or awaits a reply, and so has a deadline. */
extern bool connection_is_busy(const Connection *connection);

/* The message is appended to "Redis at host:port ". Only the first failure is kept. */
extern void connection_fail(Connection *connection, const char *format, ...)
	pg_attribute_printf(2, 3);

/* Fails the connection with a message that quotes the server's error and names the cure. */
extern void connection_refused(Connection *connection, const redisReply *error);

extern void connection_forget_scripts(Connection *connection);

#endif
