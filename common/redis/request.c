/* Allocates requests, and moves them between queues. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/redis/request.h"

Request *
request_from_command(const RedisCommand *command)
{
	const StringInfoData *arguments = &command->arguments;
	Request *request =
		MemoryContextAlloc(TopMemoryContext, sizeof(Request) + MAX_HEADER_BYTES + arguments->len);

	*request = (Request){.script = command->script,
	                     .slot = Max(command->slot, 0),
	                     .shard_master = command->shard_master};
	request->length = redis_write_header(request->bytes, '*', command->count);
	memcpy(request->bytes + request->length, arguments->data, arguments->len);
	request->length += arguments->len;
	return request;
}

Request *
request_from_words(RequestKind kind, const char *const *words)
{
	RedisCommand command = {0};

	redis_begin(&command, *words);
	while (*++words)
		redis_add(&command, text_of(*words));

	Request *request = request_from_command(&command);

	pfree(command.arguments.data);
	request->kind = kind;
	return request;
}

void
request_free(Request *request)
{
	if (request->ask)
		pfree(request->ask);
	pfree(request);
}

void
requests_free(dlist_head *requests)
{
	while (!dlist_is_empty(requests))
		request_free(requests_pop(requests));
}

void
requests_put_back(dlist_head *from, dlist_head *to)
{
	while (!dlist_is_empty(from))
	{
		dlist_node *last = dlist_tail_node(from);

		dlist_delete(last);
		dlist_push_head(to, last);
	}
}
