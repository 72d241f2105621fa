/* Builds a command in Redis's protocol. */
#ifndef RANKING_REDIS_COMMAND_H
#define RANKING_REDIS_COMMAND_H

#include "lib/stringinfo.h"

#include "common/base/text.h"

#define CLUSTER_SLOTS 16384
#define MAX_HEADER_BYTES 16

/* Declare a script as a static variable. The client loads it on each server that needs it. */
typedef struct RedisScript
{
	const char *source;
	char sha[41];
} RedisScript;

/* A command being built. Start with a zeroed one; its first use allocates its buffer. */
typedef struct RedisCommand
{
	StringInfoData arguments; /* in wire format */
	int count;
	int slot; /* of its first key */
	RedisScript *script;
	bool shard_master; /* set it after beginning, to keep the command off a Cluster's replicas */
} RedisCommand;

/* The first two begin a command, reusing the buffer. Every command must be given a key. */
extern void redis_begin(RedisCommand *command, const char *name);
extern void redis_begin_script(RedisCommand *command, RedisScript *script, int key_count);
extern void redis_add_key(RedisCommand *command, Text key);
extern void redis_add(RedisCommand *command, Text argument);
extern void redis_add_int(RedisCommand *command, int64 argument);

/* Writes a line such as "$12\r\n", and returns its length. */
extern int redis_write_header(char *to, char type, int count);

#endif
