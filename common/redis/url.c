/* Parses Redis URLs. A URL may hold a password by mistake, so no message quotes any part of one. */
#include "postgres.h"

#include <sys/un.h>

#include "tcop/tcopprot.h"

#include "common/redis/url.h"

#define REDIS_PORT 6379
#define SENTINEL_PORT 26379
#define MAX_PORT 65535

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const char *const HAS_PASSWORD = "It holds a password, which settings and logs would show.";

static bool
skip(const char **cursor, const char *prefix)
{
	if (pg_strncasecmp(*cursor, prefix, strlen(prefix)) != 0)
		return false;
	*cursor += strlen(prefix);
	return true;
}

/* Copies a name of the given length, undoing %XX. Fails if it is empty, malformed or too long. */
static bool
take_name(const char **cursor, size_t length, char *name)
{
	const char *end = *cursor + length;
	int taken = 0;

	while (*cursor < end && taken < URL_NAME_BYTES - 1)
	{
		char c = *(*cursor)++;

		if (c == '%')
		{
			if (end - *cursor < 2 || strspn(*cursor, DIGITS "abcdefABCDEF") < 2)
				return false;
			c = (char) strtol((char[]){(*cursor)[0], (*cursor)[1], '\0'}, NULL, 16);
			*cursor += 2;
		}
		if (c == '\0')
			return false;
		name[taken++] = c;
	}
	name[taken] = '\0';
	return taken > 0 && *cursor == end;
}

static bool
take_number(const char **cursor, int least, int most, int *number)
{
	size_t length = strspn(*cursor, DIGITS);

	if (length == 0 || length > 9)
		return false;
	*number = (int) strtol(*cursor, NULL, 10);
	*cursor += length;
	return *number >= least && *number <= most;
}

static bool
take_host(const char **cursor, char *host)
{
	if (skip(cursor, "["))
		return take_name(cursor, strspn(*cursor, LETTERS DIGITS ":.%"), host) && skip(cursor, "]");
	return take_name(cursor, strspn(*cursor, LETTERS DIGITS ".-_"), host);
}

static const char *
parse_servers(const char **cursor, RedisUrl *url)
{
	do
	{
		if (url->server_count == MAX_URL_SERVERS)
			return "It names more than " CppAsString2(MAX_URL_SERVERS) " servers.";

		Address *server = &url->servers[url->server_count++];

		if (!take_host(cursor, server->host))
			return "A host is missing or malformed.";
		server->port = url->sentinel ? SENTINEL_PORT : REDIS_PORT;
		if (skip(cursor, ":") && !take_number(cursor, 1, MAX_PORT, &server->port))
			return "A port is not a number from 1 to " CppAsString2(MAX_PORT) ".";
	} while (skip(cursor, ","));

	if (url->sentinel &&
	    !(skip(cursor, "/") && take_name(cursor, strcspn(*cursor, "/?"), url->master)))
		return "The master's name must follow the sentinels.";
	return NULL;
}

static const char *
parse_socket(const char **cursor, RedisUrl *url)
{
	char *path = url->servers[url->server_count++].host;

	if (**cursor != '/')
		return "The socket's path must be absolute.";
	if (!take_name(cursor, strcspn(*cursor, "?"), path) ||
	    strlen(path) >= sizeof(((struct sockaddr_un *) NULL)->sun_path))
		return "The socket's path is malformed or too long.";
	return NULL;
}

static const char *
parse_database(const char *cursor, RedisUrl *url)
{
	bool has_slash = skip(&cursor, "/");

	if ((skip(&cursor, "?db=") || (has_slash && *cursor != '\0' && *cursor != '?')) &&
	    !take_number(&cursor, 0, PG_INT32_MAX, &url->database))
		return "The database is not a number.";
	return *cursor == '\0' ? NULL : "Only a database number may follow the server.";
}

static const char *
parse_user(const char **cursor, RedisUrl *url)
{
	size_t length = strcspn(*cursor, ":@/");

	if (strstr(*cursor, "password=") || ((*cursor)[length] == ':' && strchr(*cursor, '@')))
		return HAS_PASSWORD;
	if ((*cursor)[length] == '@' && !(take_name(cursor, length, url->user) && skip(cursor, "@")))
		return "The user's name is missing or malformed.";
	return NULL;
}

const char *
redis_url_parse(const char *text, RedisUrl *url)
{
	bool is_socket = skip(&text, "unix");
	bool is_tcp = !is_socket && skip(&text, "redis");

	memset(url, 0, sizeof(*url));
	url->tls = is_tcp && skip(&text, "s");
	url->sentinel = is_tcp && skip(&text, "+sentinel");
	if (!(is_socket || is_tcp) || !skip(&text, "://"))
		return "It must begin with redis://, rediss://, unix://, redis+sentinel:// or rediss+sentinel://.";

	const char *problem = parse_user(&text, url);

	if (problem == NULL)
		problem = is_socket ? parse_socket(&text, url) : parse_servers(&text, url);
	return problem ? problem : parse_database(text, url);
}

bool
redis_url_check(char **newval, void **extra, GucSource source)
{
	RedisUrl url;
	const char *problem = **newval ? redis_url_parse(*newval, &url) : NULL;

	if (problem == NULL)
		return true;

	/* The usual message would quote the value, and so would the statement logged with it. */
	debug_query_string = NULL;
	GUC_check_errmsg("invalid Redis URL");
	GUC_check_errdetail("%s", problem);
	if (problem == HAS_PASSWORD)
		GUC_check_errhint(
			"Put the password in a file, and name that in ranking.redis_password_file.");
	else
		GUC_check_errhint(
			"Write redis://[user@]host[:port][/database], unix://[user@]/path[?db=database] or redis+sentinel://[user@]host[:port],.../master[/database].");
	return false;
}
