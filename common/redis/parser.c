/* hiredis's reply parser, with the limits that it lacks against a server that sends nonsense. */
#include "postgres.h"

#include "common/redis/parser.h"

/* hiredis allocates an array on reading its length, and visits every element to free it. */
#define MAX_ELEMENTS (64 * 1024 * 1024)

/* hiredis searches an unfinished line from its start after every read. */
#define MAX_LINE_BYTES 65536

#if HIREDIS_MAJOR >= 1
typedef size_t ElementCount;
#else
typedef int ElementCount;
#endif

/* hiredis gives its own functions out only through a parser. */
static const redisReplyObjectFunctions *own_functions;
static redisReplyObjectFunctions limited_functions;

static void *
create_array(const redisReadTask *task, ElementCount count)
{
	return count <= MAX_ELEMENTS ? own_functions->createArray(task, count) : NULL;
}

redisReader *
parser_create(void)
{
	redisReader *parser = redisReaderCreate();

	if (parser == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	own_functions = parser->fn;
	limited_functions = *own_functions;
	limited_functions.createArray = create_array;
	parser->fn = &limited_functions;
	return parser;
}

const char *
parser_next(redisReader *parser, redisReply **reply)
{
	if (redisReaderGetReply(parser, (void **) reply) != REDIS_OK)
		return parser->err == REDIS_ERR_OOM ? "a reply too large for memory" : parser->errstr;

	/*
	 * A long string passes, because the unparsed bytes begin with the line that gives its length.
	 */
	if (*reply == NULL && parser->len - parser->pos > MAX_LINE_BYTES &&
	    memmem(parser->buf + parser->pos, MAX_LINE_BYTES, "\r\n", 2) == NULL)
		return "a line of more than " CppAsString2(MAX_LINE_BYTES) " bytes";
	return NULL;
}
