/*
 * librdkafka asks for a token on a thread of its own, so most of this calls nothing in PostgreSQL.
 * It hands that callback the value of sasl.oauthbearer.config, which here is the file's path, a
 * line end and the extensions.
 */
#include "postgres.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "common/kafka/token_file.h"

#define MAX_TOKEN_BYTES 32768
#define MAX_EXTENSIONS 16
#define FAILURE_BYTES 256

/*
 * The broker judges when a token expires. The lifetime that librdkafka is told only decides how
 * soon it asks again, so the token need not be a JWT.
 */
#define TOLD_LIFETIME_SECONDS 5

#define SPACES " \t\r\n"

/* Returns NULL, or what is wrong with the file. Opening a pipe must not block. */
static const char *
read_token(const char *path, char token[MAX_TOKEN_BYTES + 1])
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	ssize_t length = fd >= 0 ? read(fd, token, MAX_TOKEN_BYTES + 1) : -1;
	int error = errno;

	if (fd >= 0)
		close(fd);
	if (length < 0)
		return error == ENOENT ? "does not exist" : "cannot be read by the server's user";
	if (length > MAX_TOKEN_BYTES)
		return "is larger than 32 kB";
	token[length] = '\0';

	const char *start = token + strspn(token, SPACES);
	size_t word = strcspn(start, SPACES);

	if (word == 0 || start + word + strspn(start + word, SPACES) != token + length)
		return "must hold one token and nothing else";
	memmove(token, start, word);
	token[word] = '\0';
	return NULL;
}

/* Cuts the text into names and values in turn. Returns how many of both, or -1. */
static int
split_extensions(char *text, const char *parts[2 * MAX_EXTENSIONS])
{
	int count = 0;
	char *rest;

	for (char *pair = strtok_r(text, ", ", &rest); pair != NULL; pair = strtok_r(NULL, ", ", &rest))
	{
		char *equals = strchr(pair, '=');

		if (equals == NULL || count == 2 * MAX_EXTENSIONS)
			return -1;
		*equals = '\0';
		parts[count++] = pair;
		parts[count++] = equals + 1;
	}
	return count;
}

static bool
set_token(rd_kafka_t *client, char *config, char failure[FAILURE_BYTES])
{
	char token[MAX_TOKEN_BYTES + 1];
	const char *extensions[2 * MAX_EXTENSIONS];
	const char *path = strsep(&config, "\n");
	const char *fault = read_token(path, token);

	if (fault != NULL)
		snprintf(failure, FAILURE_BYTES, "the token file %s", fault);
	return fault == NULL &&
	       !rd_kafka_oauthbearer_set_token(
			   client, token, (time(NULL) + TOLD_LIFETIME_SECONDS) * 1000, "ranking", extensions,
			   config ? split_extensions(config, extensions) : 0, failure, FAILURE_BYTES);
}

static void
refresh_token(rd_kafka_t *client, const char *config, void *unused)
{
	char failure[FAILURE_BYTES] = "out of memory";
	char *copy = strdup(config);

	if (copy == NULL || !set_token(client, copy, failure))
		rd_kafka_oauthbearer_set_token_failure(client, failure);
	free(copy);
}

char *
token_file_configure(rd_kafka_conf_t *conf, const char *path, const char *extensions)
{
	char token[MAX_TOKEN_BYTES + 1];
	const char *parts[2 * MAX_EXTENSIONS];
	const char *fault = read_token(path, token);
	char ignored[1];

	if (fault != NULL)
		return psprintf("the token file \"%s\" %s", path, fault);
	if (split_extensions(pstrdup(extensions), parts) < 0)
		return psprintf("sasl.oauthbearer.extensions must be up to %d pairs such as name=value",
		                MAX_EXTENSIONS);

	rd_kafka_conf_set(conf, "sasl.oauthbearer.method", "default", ignored, sizeof(ignored));
	rd_kafka_conf_set(conf, "sasl.oauthbearer.config", psprintf("%s\n%s", path, extensions),
	                  ignored, sizeof(ignored));
	rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, refresh_token);
	rd_kafka_conf_enable_sasl_queue(conf, true);
	return NULL;
}

/* Otherwise the token would be read only when our thread polls, and not while it waits. */
void
token_file_start(rd_kafka_t *client)
{
	rd_kafka_queue_t *queue = rd_kafka_queue_get_sasl(client);

	if (queue == NULL)
		return;
	rd_kafka_queue_destroy(queue);
	rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(client));
}
