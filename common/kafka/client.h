/* Makes librdkafka clients from the settings and ranking.kafka_config_file. */
#ifndef RANKING_KAFKA_CLIENT_H
#define RANKING_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>

/* These two return NULL and a message, free of secrets, that names the cause and the cure. */
extern rd_kafka_conf_t *kafka_configure(char **failure);
extern rd_kafka_t *kafka_open(rd_kafka_conf_t *conf, char **failure); /* takes the conf over */

/* False if this librdkafka has no such property. */
extern bool kafka_set(rd_kafka_conf_t *conf, const char *name, const char *value);

/* Empty if it is not set. */
extern char *kafka_get(const rd_kafka_conf_t *conf, const char *name);

/* Tells a record from another at the same offset. Safe on any thread. */
extern int64 kafka_fingerprint(const rd_kafka_message_t *record);

/* A non-blocking pipe, through which other threads wake this one. */
extern void kafka_pipe(int ends[2]);

#endif
