/*
 * Builds librdkafka's configuration from the settings and a cluster's file of properties. The
 * default cluster's name is empty, and its file is ranking.kafka_config_file. These functions
 * allocate in the current memory context, so only the main thread may call them.
 */
#ifndef RANKING_KAFKA_PROPERTIES_H
#define RANKING_KAFKA_PROPERTIES_H

#include <librdkafka/rdkafka.h>

#include "common/kafka/registry_properties.h"

/* The cluster's file, or an empty string if the settings name none. */
extern const char *kafka_properties_path(const char *cluster);

/* What messages call that file. */
extern const char *kafka_properties_name(const char *cluster);

/* For a name that a user gives: raises an ERROR if it is malformed, or has no file. */
extern void kafka_require_cluster(const char *cluster);

/* How long a broker may hold a fetch, unless the file says otherwise. */
#define DEFAULT_FETCH_WAIT_MS 100

/* On failure, returns NULL and a message that names the cause and holds no secret. */
extern rd_kafka_conf_t *kafka_configure(const char *cluster, char **failure);

/* Reads the same file for the cluster's schema registry, and fails likewise. */
extern RegistryProperties *kafka_registry(const char *cluster, char **failure);

/* Returns false if this librdkafka has no such property. */
extern bool kafka_set(rd_kafka_conf_t *conf, const char *name, const char *value);

/* Returns an empty string if the property is not set. */
extern char *kafka_get(const rd_kafka_conf_t *conf, const char *name);

/* Returns a hash that changes when the properties file does, or any TLS file that it names. */
extern uint64 kafka_files_version(const char *cluster, const rd_kafka_conf_t *conf);

#endif
