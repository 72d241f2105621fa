/* Turns an address into socket addresses, without waiting for a name server. */
#ifndef RANKING_REDIS_LOOKUP_H
#define RANKING_REDIS_LOOKUP_H

#include "libpq/pqcomm.h"

#include "common/redis/url.h"

#define MAX_LOOKUP_RESULTS 8

typedef struct Lookup
{
	int error; /* of getaddrinfo */
	int count;
	SockAddr results[MAX_LOOKUP_RESULTS];
} Lookup;

/* Returns false unless the address is numeric or a Unix socket, which need no name server. */
extern bool lookup_at_once(const Address *address, Lookup *lookup);

/*
 * Returns a socket from which one Lookup can be read when it is ready. The caller may close the
 * socket earlier. On failure, it returns PGINVALID_SOCKET and sets errno.
 */
extern pgsocket lookup_start(const Address *address);

#endif
