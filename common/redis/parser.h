/* hiredis's reply parser, with the limits that it lacks against a server that sends nonsense. */
#ifndef RANKING_REDIS_PARSER_H
#define RANKING_REDIS_PARSER_H

#include <hiredis.h>

/* Feed the parser with redisReaderFeed, and free it with redisReaderFree. */
extern redisReader *parser_create(void);

/* Sets reply to the next one, or to NULL if none is complete. Returns NULL, or what is wrong. */
extern const char *parser_next(redisReader *parser, redisReply **reply);

#endif
