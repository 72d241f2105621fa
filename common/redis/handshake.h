/* The commands that open a connection. They log in, and check what kind of server it is. */
#ifndef RANKING_REDIS_HANDSHAKE_H
#define RANKING_REDIS_HANDSHAKE_H

#include "common/redis/request.h"
#include "common/redis/target.h"

/* Each of these appends the next commands to requests. It returns NULL, or a palloc'd failure. */
extern char *handshake_begin(const Target *target, dlist_head *requests);
extern char *handshake_check_server(const Target *target, bool is_sentinel, const redisReply *hello,
                                    dlist_head *requests);

/* Returns NULL, or a palloc'd failure if this reply to AUTH is a refusal. */
extern char *handshake_check_login(const Target *target, bool is_sentinel, const redisReply *reply);

/* Whether this reply to HELLO came from a member of a Cluster. */
extern bool handshake_is_cluster(const redisReply *hello);

#endif
