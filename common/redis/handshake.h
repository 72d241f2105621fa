/* What is said on a new connection before any command: logging in, and checking the server. */
#ifndef RANKING_REDIS_HANDSHAKE_H
#define RANKING_REDIS_HANDSHAKE_H

#include "common/redis/connection.h"

/* Both add what is to be said next to requests, or fail the connection. */
extern void handshake_begin(Connection *connection, dlist_head *requests);
extern void handshake_continue(Connection *connection, RequestKind answered,
                               const redisReply *reply, dlist_head *requests);

#endif
