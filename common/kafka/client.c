/* Makes librdkafka clients, and explains the errors that they deliver in place of records. */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "port/pg_bitutils.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "common/kafka/client.h"
#include "common/kafka/token_file.h"

/*
 * librdkafka's latest refusal to make a client for a cluster.
 *
 * Each refusal leaks a few kilobytes. The configuration can't be destroyed afterwards: before
 * version 2.13, rd_kafka_new has freed its interceptors, and in any version a thread that was slow
 * to start may still use it. The library also leaks by itself, as on a wrong keystore password. So
 * while the files stay the same, only the 1st, 2nd, 4th, 8th and so on of the calls reach it.
 */
typedef struct Refusal
{
	struct Refusal *next;
	const char *cluster;
	uint64 files_version;
	uint64 calls; /* 0 if the last call succeeded */
	char detail[256];
} Refusal;

static int exit_code;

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

static Refusal *
refusal_for(const char *cluster)
{
	static Refusal *first;

	for (Refusal *refusal = first; refusal != NULL; refusal = refusal->next)
		if (strcmp(refusal->cluster, cluster) == 0)
			return refusal;

	Refusal *refusal = MemoryContextAlloc(TopMemoryContext, sizeof(Refusal));

	*refusal = (Refusal){first, MemoryContextStrdup(TopMemoryContext, cluster)};
	first = refusal;
	return refusal;
}

static rd_kafka_t *
create_client(rd_kafka_conf_t *conf, Refusal *refusal)
{
	uint64 files_version = kafka_files_version(refusal->cluster, conf);
	rd_kafka_t *client = NULL;

	refusal->calls = files_version == refusal->files_version ? refusal->calls + 1 : 1;
	refusal->files_version = files_version;
	if (refusal->calls == pg_prevpower2_64(refusal->calls))
		client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, refusal->detail, sizeof(refusal->detail));
	else
		rd_kafka_conf_destroy(conf);
	if (client != NULL)
		refusal->calls = 0;
	return client;
}

rd_kafka_t *
kafka_open(const char *cluster, rd_kafka_conf_t *conf, char **failure)
{
	static bool exit_is_guarded;
	Refusal *refusal = refusal_for(cluster);

	if (!exit_is_guarded)
		on_proc_exit(skip_exit_handlers, 0);
	exit_is_guarded = true;

	rd_kafka_t *client = create_client(conf, refusal);

	if (client == NULL)
		*failure = psprintf("librdkafka %s refuses %s: %s", rd_kafka_version_str(),
		                    kafka_properties_name(cluster), refusal->detail);
	else
		token_file_start(client);
	return client;
}

void
kafka_describe_fetch_error(char *message, size_t size, const char *topic, int32 partition,
                           int64 offset, rd_kafka_resp_err_t error)
{
	if (kafka_is_damage(error))
		snprintf(message, size,
		         "partition %d of %s is damaged at offset %lld (its records fail their "
		         "CRC check or can't be decoded); make a sound replica the leader, or skip ahead "
		         "with ranking.seek",
		         partition, topic, (long long) offset);
	else
		snprintf(message, size,
		         "librdkafka %s could not fetch partition %d of %s from Kafka (%s); it "
		         "needs Read access to the topic, and support for the topic's compression",
		         rd_kafka_version_str(), partition, topic, rd_kafka_err2str(error));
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
