/* Picks replies apart without trusting their shape. */
#ifndef RANKING_REDIS_REPLY_H
#define RANKING_REDIS_REPLY_H

#include <hiredis.h>

/*
 * redis_pump calls this once for each command, unless the client is reset first. The reply may be
 * an error, such as OOM or WRONGTYPE, and is freed after the call. MOVED, ASK, TRYAGAIN and
 * NOSCRIPT are followed up, and an error about the server (READONLY, LOADING, NOPERM and the like)
 * fails the client. The callback may be NULL, and must not call the client.
 *
 * Commands to one slot are run in the order sent, unless a redirection comes between them. Those
 * sent on an idle connection that then turns out closed are sent once more, so they may run twice.
 */
typedef void (*RedisCallback)(const redisReply *reply, void *context);

/* Whether a reply is an error that begins with this word. */
extern bool reply_is_error(const redisReply *reply, const char *code);

/* Returns an array's element, or NULL unless it exists and has this type. reply may be NULL. */
extern const redisReply *reply_element(const redisReply *reply, size_t index, int type);

/* Returns a string from an array of names and values, or an empty string if there is none. */
extern const char *reply_field(const redisReply *reply, const char *name);

#endif
