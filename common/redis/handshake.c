/* Logs in, and checks that the server is of the kind that the URL promised. */
#include "postgres.h"

#include "common/string.h"
#include "storage/fd.h"

#include "common/redis/handshake.h"
#include "common/base/files.h"
#include "common/base/settings.h"

#define MAX_PASSWORD_BYTES 4096

#define queue_command(requests, kind, ...)                                                         \
	dlist_push_tail(requests, &request_of(kind, __VA_ARGS__)->link)

/* Returns NULL, or why the file's first line can't be read. */
static const char *
read_first_line(const char *path, char *password)
{
	if (file_is_special(path))
		return "not a regular file";

	FILE *file = AllocateFile(path, "r");
	const char *problem = NULL;

	if (file == NULL)
		return strerror(errno);
	if (fgets(password, MAX_PASSWORD_BYTES, file) == NULL || pg_strip_crlf(password) == 0)
		problem = ferror(file) ? strerror(errno) : "its first line is empty";
	FreeFile(file);
	return problem;
}

/* The file is read for each connection, so that a password can be rotated. */
static bool
read_password(Connection *connection, char *password)
{
	const char *problem = read_first_line(ranking_redis_password_file, password);

	if (problem)
		connection_fail(
			connection,
			"can't be given a password (%s); make ranking.redis_password_file a file that PostgreSQL can read",
			problem);
	return problem == NULL;
}

void
handshake_begin(Connection *connection, dlist_head *requests)
{
	const char *user = connection->target->url.user;
	char password[MAX_PASSWORD_BYTES] = "";

	if (*ranking_redis_password_file && !read_password(connection, password))
		return;
	if (*user || *password)
		queue_command(requests, REQUEST_AUTH, "AUTH", *user ? user : "default", password);
	queue_command(requests, REQUEST_HELLO, "HELLO", "2", "SETNAME", "ranking");
}

static void
check_login(Connection *connection, const redisReply *reply)
{
	/* Sentinels often need no password where the master does. If one does, HELLO will fail. */
	if (reply->type != REDIS_REPLY_ERROR || connection->is_sentinel)
		return;

	/* A server that does not know AUTH quotes its arguments, so stop at the first quote. */
	connection_fail(
		connection,
		"refused the login (%.*s); check the user in %s and the password in ranking.redis_password_file",
		(int) strcspn(reply->str, "'`\""), reply->str, connection->target->setting);
}

static void
check_server(Connection *connection, const redisReply *hello, dlist_head *requests)
{
	const Target *target = connection->target;
	const char *mode = reply_field(hello, "mode");
	char database[12];

	connection->in_cluster = strcmp(mode, "cluster") == 0;
	if (connection->is_sentinel != (strcmp(mode, "sentinel") == 0))
		connection_fail(connection, "is %s sentinel; %s must begin with redis%s://",
		                connection->is_sentinel ? "no" : "a", target->setting,
		                connection->is_sentinel ? "" : "+sentinel");
	else if (connection->is_sentinel)
		return;
	else if (connection->in_cluster && target->url.database != 0)
		connection_fail(connection, "is in a Cluster; remove the database number from %s",
		                target->setting);
	else if (connection->in_cluster && target->prefers_replicas)
		queue_command(requests, REQUEST_SETUP, "READONLY");
	else if (target->writes && !connection->in_cluster &&
	         strcmp(reply_field(hello, "role"), "replica") == 0)
		connection_fail(connection, "is a replica; %s must lead to the master", target->setting);
	else if (target->url.database != 0)
	{
		snprintf(database, sizeof(database), "%d", target->url.database);
		queue_command(requests, REQUEST_SETUP, "SELECT", database);
	}
}

void
handshake_continue(Connection *connection, RequestKind answered, const redisReply *reply,
                   dlist_head *requests)
{
	if (answered == REQUEST_AUTH)
		check_login(connection, reply);
	else if (reply->type == REDIS_REPLY_ERROR)
		connection_refused(connection, reply);
	else if (answered == REQUEST_HELLO)
		check_server(connection, reply, requests);
}
