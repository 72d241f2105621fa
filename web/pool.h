/* A few PostgreSQL sessions, lent to one request at a time in order of arrival. */
#ifndef WEB_POOL_H
#define WEB_POOL_H

#include <libpq-fe.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define POOL_SIZE 8

/* Slow queries get only so many, which leaves sessions for the others. */
#define SLOW_SESSIONS 3

typedef struct Session
{
	PGconn *connection;  /* NULL until it is needed */
	uint64_t prepared;   /* a bit for each embedded file whose query the server has */
	int timeout_seconds; /* its statement_timeout */
} Session;

/* Returns NULL if none comes free by the deadline, which is on the monotonic clock. */
extern Session *pool_borrow(const struct timespec *deadline, bool is_slow);
extern void pool_return(Session *session, bool is_slow);

#endif
