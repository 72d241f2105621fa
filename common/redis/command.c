/* Writes commands in Redis's protocol, and finds the Cluster slot of each. */
#include "postgres.h"

#include <openssl/sha.h>

#include "utils/builtins.h"

#include "common/redis/command.h"

#define NO_SLOT (-1)
#define CRC16_POLYNOMIAL 0x1021

int
redis_write_header(char *to, char type, int count)
{
	int length = 1 + pg_ultoa_n(count, to + 1);

	to[0] = type;
	to[length++] = '\r';
	to[length++] = '\n';
	return length;
}

/* A Cluster hashes the text in a key's first braces, or the whole key if there is none. */
static int
slot_of(Text key)
{
	const char *open = memchr(key.data, '{', key.length);
	const char *close = open ? memchr(open, '}', key.data + key.length - open) : NULL;
	uint32 crc = 0;

	if (close && close > open + 1)
		key = (Text){open + 1, (int) (close - open - 1)};
	for (int i = 0; i < key.length; i++)
	{
		crc ^= (uint32) (uint8) key.data[i] << 8;
		for (int bit = 0; bit < 8; bit++)
			crc = (crc << 1) ^ (crc & 0x8000 ? CRC16_POLYNOMIAL : 0);
	}
	return (int) (crc % CLUSTER_SLOTS);
}

void
redis_begin(RedisCommand *command, const char *name)
{
	if (command->arguments.data == NULL)
		initStringInfo(&command->arguments);
	resetStringInfo(&command->arguments);
	command->count = 0;
	command->slot = NO_SLOT;
	command->script = NULL;
	command->shard_master = false;
	redis_add(command, text_of(name));
}

void
redis_begin_script(RedisCommand *command, RedisScript *script, int key_count)
{
	if (script->sha[0] == '\0')
	{
		uint8 digest[SHA_DIGEST_LENGTH] = {0};

		if (SHA1((const uint8 *) script->source, strlen(script->source), digest) == NULL)
			elog(ERROR, "OpenSSL could not compute the SHA-1 of a Redis script");
		hex_encode((const void *) digest, sizeof(digest), script->sha);
	}
	redis_begin(command, "EVALSHA");
	command->script = script;
	redis_add(command, text_of(script->sha));
	redis_add_int(command, key_count);
}

void
redis_add_key(RedisCommand *command, Text key)
{
	if (command->slot == NO_SLOT)
		command->slot = slot_of(key);
	redis_add(command, key);
}

void
redis_add(RedisCommand *command, Text argument)
{
	StringInfo wire = &command->arguments;

	enlargeStringInfo(wire, MAX_HEADER_BYTES + argument.length + 2);

	char *end = wire->data + wire->len;

	end += redis_write_header(end, '$', argument.length);
	if (argument.length > 0)
		memcpy(end, argument.data, argument.length);
	end += argument.length;
	*end++ = '\r';
	*end++ = '\n';
	wire->len = (int) (end - wire->data);
	command->count++;
}

void
redis_add_int(RedisCommand *command, int64 argument)
{
	char digits[MAXINT8LEN + 1];

	redis_add(command, (Text){digits, pg_lltoa(argument, digits)});
}
