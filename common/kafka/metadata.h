/*
 * Asks Kafka for a topic's id, partitions and offsets. metadata_fetch blocks and calls nothing in
 * PostgreSQL, so it runs on a thread: see metadata_thread.h.
 */
#ifndef RANKING_KAFKA_METADATA_H
#define RANKING_KAFKA_METADATA_H

#include "common/base/text.h"
#include "common/kafka/client.h"
#include "common/kafka/log_check.h"

#define METADATA_TIMEOUT_MS 10000
#define NOT_ASKED (-1)

/* What to look up in one partition. Either field may be NOT_ASKED. */
typedef struct Question
{
	int64 time_ms; /* find where the records from this time on begin */
	int64 offset;  /* fetch the record at this offset */
} Question;

typedef struct PartitionBounds
{
	rd_kafka_resp_err_t error; /* if this is set, the rest is unknown */
	int64 low;
	int64 high;      /* the high watermark, whatever transactions are open */
	int64 at_time;   /* high if no record is that late, and low if no time was asked for */
	Fetched fetched; /* a record here may belong to an aborted or open transaction */
} PartitionBounds;

typedef struct TopicMetadata
{
	rd_kafka_topic_t *topic;
	int fetch_wait_ms; /* the client's */

	/* The caller sets what to ask for, besides the bounds of each partition. */
	int64 time_ms;             /* for the partitions that have no question of their own */
	const Question *questions; /* by partition; the caller owns them */
	int question_count;
	bool ask_policy; /* whether to find may_compact */

	/* metadata_fetch sets the answers. */
	rd_kafka_resp_err_t error;     /* if this is set, the rest is unknown */
	char topic_id[TOPIC_ID_BYTES]; /* empty before librdkafka 2.3 or Kafka 2.8 */
	PartitionBounds *partitions;   /* allocated with malloc */
	int partition_count;
	bool may_compact; /* also true if Kafka would not tell */
} TopicMetadata;

/* Fills in the answers. It waits at most timeout_ms for a broker to list the partitions. */
extern void metadata_fetch(rd_kafka_t *client, TopicMetadata *metadata, int timeout_ms);

/* Turns a record, a partition's end or a damaged batch into evidence for log_check. */
extern Fetched fetched_from_message(const rd_kafka_message_t *message);

/* Adds what the metadata says of a partition to evidence whose stored part is filled in. */
extern void metadata_add_evidence(const TopicMetadata *metadata, int partition,
                                  LogEvidence *evidence);

static inline bool
topic_is_missing(const TopicMetadata *metadata)
{
	return metadata->error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

#endif
