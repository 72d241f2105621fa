/* Asks Kafka for a topic's partitions and offsets. These calls block, and call no PostgreSQL code.
 */
#ifndef RANKING_KAFKA_METADATA_H
#define RANKING_KAFKA_METADATA_H

#include "common/kafka/client.h"

#define METADATA_TIMEOUT_MS 10000
#define NOT_ASKED (-1)

typedef struct Question
{
	int64 time_ms; /* where do the records from this time on begin? */
	int64 offset;  /* which record is here? */
} Question;

typedef struct PartitionBounds
{
	rd_kafka_resp_err_t error; /* if set, the rest is unknown */
	int64 low;
	int64 high;    /* the high watermark, whatever transactions are open */
	int64 at_time; /* high if no record is that late; low if no time was asked for */
	bool has_record;
	int64 fingerprint;
} PartitionBounds;

/* All that this points to is allocated with malloc. */
typedef struct TopicMetadata
{
	rd_kafka_topic_t *topic;

	/* What to ask, besides the bounds of each partition. */
	int64 time_ms; /* for the partitions that have no question of their own */
	Question *questions;
	int question_count;
	bool ask_policy;

	rd_kafka_resp_err_t error;
	PartitionBounds *partitions;
	int partition_count;
	bool may_compact; /* also if Kafka would not tell */
} TopicMetadata;

/* Fills in the answers, waiting at most timeout_ms for a broker to list the partitions. */
extern void metadata_fetch(rd_kafka_t *client, TopicMetadata *metadata, int timeout_ms);

static inline bool
topic_is_missing(const TopicMetadata *metadata)
{
	return metadata->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

#endif
