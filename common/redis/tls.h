/* Sets up TLS for a connection: whom it trusts, and how it proves who it is. */
#ifndef RANKING_REDIS_TLS_H
#define RANKING_REDIS_TLS_H

#include <openssl/ssl.h>

#include "common/redis/url.h"

/* These are constants, and are used as in "Redis at host:port WHAT (WHY); CURE". */
typedef struct TlsFailure
{
	const char *what;
	const char *why;
	const char *cure;
} TlsFailure;

/*
 * Returns a session that is ready for its handshake, or NULL and the failure. The URL must outlast
 * it. Files are read for each session, so they can be replaced while the server runs.
 */
extern SSL *tls_create(pgsocket socket, const Address *address, const RedisUrl *url,
                       TlsFailure *failure);

/* Returns OpenSSL's first error and empties its queue, as the process's other users expect. */
extern const char *tls_error(void);

#endif
