/* Makes librdkafka clients, and explains the errors that they deliver in place of records. */
#ifndef RANKING_KAFKA_CLIENT_H
#define RANKING_KAFKA_CLIENT_H

#include "common/kafka/properties.h"

/*
 * Makes a consumer, and takes over conf whether or not it succeeds. On failure, it returns NULL and
 * a message that names the cause and holds no secret. It is meant to be called again after a
 * failure. Call it on the main thread; any thread of ours may destroy the client.
 *
 * A process that has called this skips the exit handlers of all libraries. An ordinary backend must
 * therefore use metadata_process.h instead.
 */
extern rd_kafka_t *kafka_open(const char *cluster, rd_kafka_conf_t *conf, char **failure);

/* Whether this error stands for a batch of records that fails its checksum or can't be parsed. */
static inline bool
kafka_is_damage(rd_kafka_resp_err_t error)
{
	return error == RD_KAFKA_RESP_ERR__BAD_MSG || error == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
	       error == RD_KAFKA_RESP_ERR_INVALID_MSG;
}

/*
 * Writes why a partition can't be fetched at this offset, and the cure. topic is a phrase, such as:
 * topic "a". Safe on any thread.
 */
extern void kafka_describe_fetch_error(char *message, size_t size, const char *topic,
                                       int32 partition, int64 offset, rd_kafka_resp_err_t error);

/* Returns a hash that tells a record from another at the same offset. Any thread may call it. */
extern int64 kafka_fingerprint(const rd_kafka_message_t *record);

/* Makes a non-blocking pipe, through which other threads can wake this one. */
extern void kafka_pipe(int ends[2]);

#endif
