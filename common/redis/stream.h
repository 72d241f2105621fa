/* A non-blocking byte stream to one server, over TCP, TLS or a Unix socket. */
#ifndef RANKING_REDIS_STREAM_H
#define RANKING_REDIS_STREAM_H

#include "common/redis/lookup.h"

typedef enum StreamState
{
	STREAM_CLOSED,
	STREAM_LOOKING_UP,
	STREAM_CONNECTING,
	STREAM_SECURING,
	STREAM_OPEN
} StreamState;

/* A zeroed stream is closed. One that fails closes itself and sets problem. */
typedef struct Stream
{
	StreamState state;
	pgsocket socket;
	uint64 serial;    /* tells this socket from an earlier one with its number */
	bool wants_write; /* it waits for the socket to be writable, rather than readable */
	bool has_more;    /* another read may succeed, even if the socket looks empty */
	const Address *address;
	const RedisUrl *url; /* which led to the address */
	struct ssl_st *tls;
	Lookup lookup;
	int tried;         /* how many of the lookup's results have been tried */
	char problem[160]; /* why it failed */
	const char *cure;  /* what the user can do about that */
} Stream;

extern void stream_open(Stream *stream, const Address *address, const RedisUrl *url);
extern void stream_close(Stream *stream);

/* Takes a stream that is opening as far as it can go. */
extern void stream_advance(Stream *stream);

/*
 * These return how many bytes were moved, which is 0 if the stream would block or has failed. A
 * write that moved nothing must be repeated with the same bytes.
 */
extern int stream_read(Stream *stream, char *buffer, int size);
extern int stream_write(Stream *stream, const char *data, int length);

#endif
