/* Makes librdkafka clients from the settings and ranking.kafka_config_file. */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/string.h"
#include "lib/stringinfo.h"
#include "storage/fd.h"
#include "storage/ipc.h"

#include "common/kafka/client.h"
#include "common/base/settings.h"

typedef struct Property
{
	const char *name;
	const char *value;
} Property;

/* The file may change these. */
static const Property defaults[] = {
	{"client.id", "ranking"},
	{"socket.nagle.disable", "true"},
	{"socket.keepalive.enable", "true"},
	{"socket.timeout.ms", "30000"},
	{"reconnect.backoff.max.ms", "1000"},

	/* The end of a partition, which sync may need, is told only by a fetch that finds nothing. */
	{"fetch.wait.max.ms", "100"},

	/* A small fetch is still in the cache when it is read, which halves the cost of a backlog. */
	{"max.partition.fetch.bytes", "262144"},

	/* All partitions share one queue, so these bound the memory that a backlog takes. */
	{"fetch.max.bytes", "4194304"},
	{"queued.min.messages", "20000"},
	{"queued.max.messages.kbytes", "32768"},
};

/* The file may only repeat these. Those without a value it may not name at all. */
static const Property reserved[] = {
	{"isolation.level", "read_committed"},
	{"auto.offset.reset", "error"},
	{"enable.auto.commit", "false"},
	{"enable.auto.offset.store", "false"},
	{"enable.partition.eof", "true"},
	{"allow.auto.create.topics", "false"},

	/* After a failed fetch, the reader must see a request for metadata before the next one. */
	{"topic.metadata.refresh.fast.interval.ms", "100"},
	{"fetch.error.backoff.ms", "500"},

	{"auto.commit.enable", NULL},
	{"group.id", NULL},
	{"group.instance.id", NULL},
	{"enabled_events", NULL},
	{"log.queue", NULL},
	{"internal.termination.signal", NULL},
	{"plugin.library.paths", NULL},
	{"test.mock.num.brokers", NULL},
};

static int exit_code;

bool
kafka_set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char ignored[1];

	return rd_kafka_conf_set(conf, name, value, ignored, sizeof(ignored)) == RD_KAFKA_CONF_OK;
}

char *
kafka_get(const rd_kafka_conf_t *conf, const char *name)
{
	size_t size = 0;

	if (rd_kafka_conf_get(conf, name, NULL, &size) != RD_KAFKA_CONF_OK)
		return pstrdup("");

	char *value = palloc0(size + 1);

	rd_kafka_conf_get(conf, name, value, &size);
	return value;
}

static char *
trim(char *string)
{
	char *end = string + strlen(string);

	while (end > string && isspace((unsigned char) end[-1]))
		*--end = '\0';
	return string + strspn(string, " \t");
}

static bool
is_reserved(const char *name, const char *value)
{
	/* librdkafka also takes a topic's properties with this prefix. */
	const char *bare = strncmp(name, "topic.", 6) == 0 ? name + 6 : name;

	for (size_t i = 0; i < lengthof(reserved); i++)
		if (strcmp(name, reserved[i].name) == 0 || strcmp(bare, reserved[i].name) == 0)
			return reserved[i].value == NULL || strcmp(value, reserved[i].value) != 0;
	return false;
}

/* Returns what is wrong with the line, quoting nothing that could be a secret, or NULL. */
static const char *
apply_line(rd_kafka_conf_t *conf, char *line)
{
	char *equals = strchr(line, '=');
	char detail[256];

	if (equals == NULL)
		return "expected name=value";
	*equals = '\0';

	const char *name = trim(line);
	const char *value = trim(equals + 1);

	if (strcmp(name, "bootstrap.servers") == 0 || strcmp(name, "metadata.broker.list") == 0)
		return strcmp(value, ranking_kafka_brokers) == 0
		           ? NULL
		           : psprintf("%s is refused; set ranking.kafka_brokers instead", name);
	if (is_reserved(name, value))
		return psprintf("%s is refused, as exact counting depends on it; remove the line", name);

	switch (rd_kafka_conf_set(conf, name, value, detail, sizeof(detail)))
	{
		case RD_KAFKA_CONF_OK:
			return NULL;
		case RD_KAFKA_CONF_INVALID:
			/* Other details may quote the value. This one says what to use instead. */
			if (strncmp(detail, "Java ", 5) == 0)
				return pstrdup(detail);
			return psprintf(strstr(detail, "in this build")
			                    ? "librdkafka %s was built without support for this %s"
			                    : "librdkafka %s does not accept this value of %s",
			                rd_kafka_version_str(), name);
		default:
			if (!strchr(name, '.') || name[strspn(name, "abcdefghijklmnopqrstuvwxyz._")] != '\0')
				return "expected the name of a librdkafka property";
			return psprintf("librdkafka %s has no property %s; it is misspelt, meant for Java "
			                "clients, or needs a newer librdkafka",
			                rd_kafka_version_str(), name);
	}
}

static char *
apply_file(rd_kafka_conf_t *conf, const char *path)
{
	FILE *file = AllocateFile(path, "r");
	char *failure = NULL;
	StringInfoData buffer;

	if (file == NULL)
		return psprintf("could not open ranking.kafka_config_file \"%s\": %m", path);

	initStringInfo(&buffer);
	for (int number = 1; failure == NULL && pg_get_line_buf(file, &buffer); number++)
	{
		char *line = trim(buffer.data);
		const char *fault = *line == '\0' || *line == '#' ? NULL : apply_line(conf, line);

		if (fault != NULL)
			failure = psprintf("line %d of ranking.kafka_config_file: %s", number, fault);
	}
	if (ferror(file))
		failure = psprintf("could not read ranking.kafka_config_file \"%s\": %m", path);
	FreeFile(file);
	pfree(buffer.data);
	return failure;
}

rd_kafka_conf_t *
kafka_configure(char **failure)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();

	for (size_t i = 0; i < lengthof(defaults); i++)
		kafka_set(conf, defaults[i].name, defaults[i].value);
	for (size_t i = 0; i < lengthof(reserved); i++)
		if (reserved[i].value != NULL)
			kafka_set(conf, reserved[i].name, reserved[i].value);
	kafka_set(conf, "bootstrap.servers", ranking_kafka_brokers);

	/* The library would log every retry, from its own threads. Surveys report what matters. */
	rd_kafka_conf_set_log_cb(conf, NULL);

	*failure = *ranking_kafka_config_file ? apply_file(conf, ranking_kafka_config_file) : NULL;
	if (*failure == NULL)
		return conf;
	rd_kafka_conf_destroy(conf);
	return NULL;
}

static void
exit_at_once(void)
{
	(void) fflush(NULL);
	_exit(exit_code);
}

/*
 * Destroying a client can block for ever, and OpenSSL's exit handler can crash under one that is
 * still running. So the process ends as soon as PostgreSQL has cleaned up.
 */
static void
skip_exit_handlers(int code, Datum unused)
{
	exit_code = code;
	(void) atexit(exit_at_once);
}

rd_kafka_t *
kafka_open(rd_kafka_conf_t *conf, char **failure)
{
	static bool exit_is_guarded;
	char detail[256];

	if (!exit_is_guarded)
		on_proc_exit(skip_exit_handlers, 0);
	exit_is_guarded = true;

	rd_kafka_t *client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, detail, sizeof(detail));

	if (client == NULL)
	{
		rd_kafka_conf_destroy(conf);
		*failure = psprintf("librdkafka %s refuses ranking.kafka_config_file: %s",
		                    rd_kafka_version_str(), detail);
	}
	return client;
}

int64
kafka_fingerprint(const rd_kafka_message_t *record)
{
	uint64 hash = rd_kafka_message_timestamp(record, NULL);

	hash = XXH3_64bits_withSeed(record->key, record->key_len, hash);
	return (int64) XXH3_64bits_withSeed(record->payload, record->len, hash);
}

void
kafka_pipe(int ends[2])
{
	if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not create a pipe: %m"));
}
