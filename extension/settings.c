/* Defines the ranking.* settings. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "extension/redis/url.h"
#include "extension/settings.h"

#define UNIX_TO_POSTGRES_MS                                                                        \
	((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000)

char *ranking_kafka_brokers;
char *ranking_kafka_config_file;
char *ranking_redis_url;
char *ranking_redis_read_url;
char *ranking_redis_password_file;
char *ranking_redis_ca_file;
int ranking_memory_limit;
int ranking_clock_offset;

static void
define_string(const char *name, const char *description, char **value, const char *boot_value,
              GucStringCheckHook check)
{
	DefineCustomStringVariable(name, description, NULL, value, boot_value, PGC_SIGHUP,
	                           GUC_SUPERUSER_ONLY, check, NULL, NULL);
}

void
settings_define(void)
{
	define_string("ranking.kafka_brokers", "Kafka brokers, as a list of host:port.",
	              &ranking_kafka_brokers, "127.0.0.1:9092", NULL);
	define_string("ranking.kafka_config_file", "File of librdkafka properties, for TLS and SASL.",
	              &ranking_kafka_config_file, "", NULL);
	define_string("ranking.redis_url", "Redis server that holds the sorted sets.",
	              &ranking_redis_url, "redis://127.0.0.1:6379", redis_url_check);
	define_string("ranking.redis_read_url", "Redis server for SQL readers, if it is another.",
	              &ranking_redis_read_url, "", redis_url_check);
	define_string("ranking.redis_password_file", "File that holds the password for Redis.",
	              &ranking_redis_password_file, "", NULL);
	define_string("ranking.redis_ca_file", "File of certificate authorities for Redis over TLS.",
	              &ranking_redis_ca_file, "", NULL);
	DefineCustomIntVariable(
		"ranking.memory_limit", "Memory at which a board's worker stops consuming.", NULL,
		&ranking_memory_limit, 8192, 1, PG_INT32_MAX, PGC_SIGHUP, GUC_UNIT_MB, NULL, NULL, NULL);
	DefineCustomIntVariable("ranking.clock_offset", "Shifts the extension's clock, for tests.",
	                        NULL, &ranking_clock_offset, 0, -PG_INT32_MAX, PG_INT32_MAX, PGC_SIGHUP,
	                        GUC_UNIT_S, NULL, NULL, NULL);
	MarkGUCPrefixReserved("ranking");
}

TimestampTz
clock_now(void)
{
	return GetCurrentTimestamp() + ranking_clock_offset * USECS_PER_SEC;
}

TimestampTz
timestamp_minus(TimestampTz at, const Interval *span)
{
	return DatumGetTimestamp(
		DirectFunctionCall2(timestamp_mi_interval, TimestampGetDatum(at), PointerGetDatum(span)));
}

int64
timestamp_to_unix_ms(TimestampTz at)
{
	return (at + UNIX_TO_POSTGRES_MS * 1000) / 1000;
}

TimestampTz
timestamp_from_unix_ms(int64 ms)
{
	return (ms - UNIX_TO_POSTGRES_MS) * 1000;
}

PG_FUNCTION_INFO_V1(ranking_now);
Datum
ranking_now(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(clock_now());
}
