/* Checks the type and length of each part of a reply before it is used. */
#include "postgres.h"

#include "common/redis/reply.h"

bool
reply_is_error(const redisReply *reply, const char *code)
{
	size_t length = strlen(code);

	return reply->type == REDIS_REPLY_ERROR && strncmp(reply->str, code, length) == 0 &&
	       reply->str[length] == ' ';
}

const redisReply *
reply_element(const redisReply *reply, size_t index, int type)
{
	if (reply == NULL || reply->type != REDIS_REPLY_ARRAY || index >= reply->elements)
		return NULL;
	return reply->element[index]->type == type ? reply->element[index] : NULL;
}

const char *
reply_field(const redisReply *reply, const char *name)
{
	const redisReply *key;

	for (size_t i = 0; (key = reply_element(reply, i, REDIS_REPLY_STRING)); i += 2)
	{
		const redisReply *value = reply_element(reply, i + 1, REDIS_REPLY_STRING);

		if (value && strcmp(key->str, name) == 0)
			return value->str;
	}
	return "";
}
