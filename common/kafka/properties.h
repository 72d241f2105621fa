/*
 * Builds librdkafka's configuration from the settings and ranking.kafka_config_file. These
 * functions allocate in the current memory context, so only the main thread may call them.
 */
#ifndef RANKING_KAFKA_PROPERTIES_H
#define RANKING_KAFKA_PROPERTIES_H

#include <librdkafka/rdkafka.h>

/* On failure, returns NULL and a message that names the cause and holds no secret. */
extern rd_kafka_conf_t *kafka_configure(char **failure);

/* Returns false if this librdkafka has no such property. */
extern bool kafka_set(rd_kafka_conf_t *conf, const char *name, const char *value);

/* Returns an empty string if the property is not set. */
extern char *kafka_get(const rd_kafka_conf_t *conf, const char *name);

/* Returns a hash that changes when the properties file does, or any TLS file that it names. */
extern uint64 kafka_files_version(const rd_kafka_conf_t *conf);

#endif
