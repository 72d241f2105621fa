/*
 * The states of a partition, which decide where it is read from. docs/architecture.md lists them.
 *
 * An offset means nothing in a log that was recreated or truncated, and Kafka does not say that one
 * was. So fetching always begins at the last record read, which must come back unchanged unless
 * retention or compaction has removed it.
 *
 * These functions only change the struct: the partition's thread then makes its client follow. They
 * run on that thread, or on the main one while the threads are paused.
 */
#ifndef RANKING_PARTITION_H
#define RANKING_PARTITION_H

#include "common/formats/schema_id.h"
#include "common/kafka/metadata.h"
#include "common/storage/partitions.h"

typedef enum PartitionState
{
	PARTITION_IDLE,     /* not fetched until new metadata shows where its log lies */
	PARTITION_CHECKING, /* fetched from the last record read, to see that it is still there */
	PARTITION_READING,
	PARTITION_REPLACED /* stopped until seek, as looking again would change nothing */
} PartitionState;

/* The first record of a partition to hold an event of some day. */
typedef struct DayStart
{
	int64 offset;
	TimestampTz at;
} DayStart;

typedef struct Partition
{
	/* Only the main thread changes these, so every thread may read them. */
	const char *topic;
	const char *description; /* of its topic, for messages */
	int topic_index;         /* among the group's sources */
	int thread;              /* the number of the thread that it belongs to */

	StoredPartition stored;
	const char *new_error; /* why its log seems replaced, until stored.error has the message */

	PartitionState state;
	uint32 starts;        /* how often fetching has been begun; never 0 while it is fetched */
	int64 fetch_from;     /* the offset of the latest start */
	bool at_end;          /* nothing more can be read until a producer commits something */
	bool is_transforming; /* records wait for its topic's transform, so at_end may be out of date */
	int64 fetched_end;    /* the high watermark that came with the last fetch */
	Fetched unexplained;  /* what came in place of the last record, if compaction may explain it */
	rd_kafka_resp_err_t failure; /* why fetching fails */
	int64 failure_offset;
	bool wants_metadata;
	bool waits_for_schema; /* it stays idle until the schema of its next record has come */
	SchemaId schema_id;

	/* From the metadata. */
	int64 offset_when_asked; /* next_offset when the latest request began */
	int64 low_offset;
	int64 listed_end;
	bool keeping_up; /* it had passed the end that one answer listed by the next */
	int64 sync_end;  /* what a sync waits for; NO_OFFSET until an answer has told */

	/* What the next commit must store. */
	int64 committed_offset;
	bool has_moved;   /* its position has changed */
	bool has_changed; /* the rest of what is stored has */
	int64 gap_from;   /* the first offset that Kafka deleted unread, or NO_OFFSET */
	int64 gap_until;
	TimestampTz counted_until; /* the end of the latest day that it has counted in */
	DayStart *days;            /* in the heap */
	uint32 day_count;
	uint32 day_capacity;
} Partition;

extern void partition_init(Partition *partition, const StoredPartition *stored);

/* Takes in an answer that lists its topic. It may start or stop the partition. */
extern void partition_take_metadata(Partition *partition, const TopicMetadata *metadata);

/* Takes the first thing that is fetched while it is being checked. */
extern void partition_check(Partition *partition, Fetched fetched);

/* Fetches it anew from where it is, as another thread must when it takes the partition over. */
extern void partition_restart(Partition *partition);

/* Stops it until partition_resume, after which its uncounted records are fetched again. */
extern void partition_wait_for_schema(Partition *partition, const SchemaId *id);
extern void partition_resume(Partition *partition);

/* Has the partition checked again, because its log may have been replaced unnoticed. */
extern void partition_doubt(Partition *partition);

/* Notes that the records from first to last have been counted. */
extern void partition_advance(Partition *partition, RecordMark first, RecordMark last,
                              TimestampTz last_time);

/* Notes that Kafka has no more. The offset lies past transaction markers and aborted records. */
extern void partition_reach_end(Partition *partition, int64 offset);

extern void partition_fail(Partition *partition, rd_kafka_resp_err_t error, int64 offset);
extern void partition_note_high_watermark(Partition *partition, int64 offset);

static inline bool
partition_is_fetched(const Partition *partition)
{
	return partition->state == PARTITION_CHECKING || partition->state == PARTITION_READING;
}

static inline bool
partition_is_at_end(const Partition *partition)
{
	return partition->at_end && !partition->is_transforming;
}

/* Whether its log seems replaced. One that is being checked may yet prove sound. */
static inline bool
partition_is_stopped(const Partition *partition)
{
	return partition->stored.error != NULL || partition->new_error != NULL;
}

static inline int64
partition_lag(const Partition *partition)
{
	const ReadPosition *position = &partition->stored.position;

	return partition_is_stopped(partition) ? 0
	                                       : Max(0, position->end_offset - position->next_offset);
}

#endif
