/* The values of the ranking.* settings. */
#include "postgres.h"

#include "common/base/settings.h"

char *ranking_kafka_brokers;
char *ranking_kafka_config_file;
char *ranking_redis_url;
char *ranking_redis_read_url;
char *ranking_redis_password_file;
char *ranking_redis_ca_file;
int ranking_memory_limit;
int ranking_clock_offset;
