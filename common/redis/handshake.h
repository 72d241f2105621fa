/* The commands that open a connection. They log in, and check what kind of server it is. */
#ifndef RANKING_REDIS_HANDSHAKE_H
#define RANKING_REDIS_HANDSHAKE_H

#include "common/redis/connection.h"

/* Each of these appends the next commands to requests, or fails the connection. */
extern void handshake_begin(Connection *connection, dlist_head *requests);
extern void handshake_continue(Connection *connection, RequestKind answered,
                               const redisReply *reply, dlist_head *requests);

#endif
