/* The URLs of ranking.redis_url and ranking.redis_read_url. */
#ifndef RANKING_REDIS_URL_H
#define RANKING_REDIS_URL_H

#include "utils/guc.h"

#define MAX_URL_SERVERS 16
#define URL_NAME_BYTES 256

typedef struct Address
{
	char host[URL_NAME_BYTES];
	int port; /* 0 if host is the path of a Unix socket */
} Address;

typedef struct RedisUrl
{
	bool tls;
	bool sentinel;
	char user[URL_NAME_BYTES];
	char master[URL_NAME_BYTES]; /* as the sentinels call it */
	int database;
	int server_count;
	Address servers[MAX_URL_SERVERS];
} RedisUrl;

/* Returns NULL, or a sentence that says what is wrong without quoting the text. */
extern const char *redis_url_parse(const char *text, RedisUrl *url);

/* The check hook of both settings. */
extern bool redis_url_check(char **newval, void **extra, GucSource source);

#endif
