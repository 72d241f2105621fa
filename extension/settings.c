/* Defines the ranking.* settings. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/guc.h"

#include "common/base/settings.h"
#include "common/redis/url.h"
#include "extension/settings.h"

static void
define_string(const char *name, const char *description, char **value, const char *boot_value,
              GucStringCheckHook check)
{
	DefineCustomStringVariable(name, description, NULL, value, boot_value, PGC_SIGHUP,
	                           GUC_SUPERUSER_ONLY, check, NULL, NULL);
}

/* Shows the limit in force, which may be a derived one, in megabytes. */
static const char *
show_total_memory(void)
{
	static char text[MAXINT8LEN + 1];

	pg_lltoa(settings_total_memory() / MEGABYTE, text);
	return text;
}

void
settings_define(void)
{
	define_string("ranking.kafka_brokers", "Kafka brokers, as a list of host:port.",
	              &ranking_kafka_brokers, "127.0.0.1:9092", NULL);
	define_string("ranking.kafka_config_file", "File of librdkafka properties, for TLS and SASL.",
	              &ranking_kafka_config_file, "", NULL);
	define_string("ranking.kafka_cluster_directory",
	              "Directory with a file of librdkafka properties for each further cluster.",
	              &ranking_kafka_cluster_directory, "", NULL);
	define_string("ranking.redis_url", "Redis server that holds the sorted sets.",
	              &ranking_redis_url, "redis://127.0.0.1:6379", redis_url_check);
	define_string("ranking.redis_read_url", "Redis server for SQL readers, if it is another.",
	              &ranking_redis_read_url, "", redis_url_check);
	define_string("ranking.redis_password_file", "File that holds the password for Redis.",
	              &ranking_redis_password_file, "", NULL);
	define_string("ranking.redis_ca_file", "File of certificate authorities for Redis over TLS.",
	              &ranking_redis_ca_file, "", NULL);
	define_string("ranking.redis_cert_file", "File of the client certificate for Redis over TLS.",
	              &ranking_redis_cert_file, "", NULL);
	define_string("ranking.redis_key_file", "File of that certificate's key, if it is another.",
	              &ranking_redis_key_file, "", NULL);
	DefineCustomIntVariable("ranking.memory_limit",
	                        "Memory at which a board's worker stops consuming.",
	                        "0 leaves it to ranking.total_memory_limit.", &ranking_memory_limit, 0,
	                        0, PG_INT32_MAX, PGC_SIGHUP, GUC_UNIT_MB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"ranking.total_memory_limit",
		"Memory of all boards' workers at which the largest stop consuming.",
		"0 derives it from the machine's memory, unless ranking.memory_limit is set.",
		&ranking_total_memory_limit, 0, 0, PG_INT32_MAX, PGC_SIGHUP, GUC_UNIT_MB, NULL, NULL,
		show_total_memory);
	DefineCustomIntVariable("ranking.ingest_threads", "Threads that read and decode a backlog.",
	                        "0 gives one for each core, up to eight.", &ranking_ingest_threads, 0,
	                        0, MAX_INGEST_THREADS, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("ranking.transform_timeout",
	                        "Time that a source's transform may take for one message.", NULL,
	                        &ranking_transform_timeout, 2000, 50, 60000, PGC_SIGHUP, GUC_UNIT_MS,
	                        NULL, NULL, NULL);
	DefineCustomIntVariable("ranking.clock_offset", "Shifts the extension's clock, for tests.",
	                        NULL, &ranking_clock_offset, 0, -PG_INT32_MAX, PG_INT32_MAX, PGC_SIGHUP,
	                        GUC_UNIT_S, NULL, NULL, NULL);
	MarkGUCPrefixReserved("ranking");
}
