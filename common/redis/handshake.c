/* Logs in, and checks that the server is of the kind that the URL promised. */
#include "postgres.h"

#include "common/string.h"
#include "storage/fd.h"

#include "common/base/files.h"
#include "common/base/settings.h"
#include "common/redis/handshake.h"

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

char *
handshake_begin(const Target *target, dlist_head *requests)
{
	const char *user = target->url.user;
	char password[MAX_PASSWORD_BYTES] = "";

	/* The file is read for each connection, so that a password can be rotated. */
	const char *problem = *ranking_redis_password_file
	                          ? read_first_line(ranking_redis_password_file, password)
	                          : NULL;

	if (problem)
		return psprintf(
			"can't be given a password (%s); make ranking.redis_password_file a file that PostgreSQL can read",
			problem);
	if (*user || *password)
		queue_command(requests, REQUEST_AUTH, "AUTH", *user ? user : "default", password);
	queue_command(requests, REQUEST_HELLO, "HELLO", "2", "SETNAME", "ranking");
	return NULL;
}

char *
handshake_check_login(const Target *target, bool is_sentinel, const redisReply *reply)
{
	/* Sentinels often need no password where the master does. If one does, HELLO will fail. */
	if (reply->type != REDIS_REPLY_ERROR || is_sentinel)
		return NULL;

	/* A server that does not know AUTH quotes its arguments, so stop at the first quote. */
	return psprintf(
		"refused the login (%.*s); check the user in %s and the password in ranking.redis_password_file",
		(int) strcspn(reply->str, "'`\""), reply->str, target->setting);
}

bool
handshake_is_cluster(const redisReply *hello)
{
	return strcmp(reply_field(hello, "mode"), "cluster") == 0;
}

char *
handshake_check_server(const Target *target, bool is_sentinel, const redisReply *hello,
                       dlist_head *requests)
{
	bool in_cluster = handshake_is_cluster(hello);
	char database[12];

	if (is_sentinel != (strcmp(reply_field(hello, "mode"), "sentinel") == 0))
		return psprintf("is %s sentinel; %s must begin with redis%s://", is_sentinel ? "no" : "a",
		                target->setting, is_sentinel ? "" : "+sentinel");
	if (is_sentinel)
		return NULL;
	if (in_cluster && target->url.database != 0)
		return psprintf("is in a Cluster; remove the database number from %s", target->setting);
	if (target->writes && !in_cluster && strcmp(reply_field(hello, "role"), "replica") == 0)
		return psprintf("is a replica; %s must lead to the master", target->setting);

	if (in_cluster && target->prefers_replicas)
		queue_command(requests, REQUEST_SETUP, "READONLY");
	if (target->url.database != 0)
	{
		snprintf(database, sizeof(database), "%d", target->url.database);
		queue_command(requests, REQUEST_SETUP, "SELECT", database);
	}
	return NULL;
}
