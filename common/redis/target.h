/* The servers that a client is to reach, and how it will use them. */
#ifndef RANKING_REDIS_TARGET_H
#define RANKING_REDIS_TARGET_H

#include "common/redis/url.h"

/* What all of a client's connections share. */
typedef struct Target
{
	RedisUrl url;
	const char *setting; /* the name of the setting that gave the URL */
	bool writes;
	bool prefers_replicas;
	int timeout_ms;
} Target;

#endif
