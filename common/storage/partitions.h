/* ranking._partition, and the days and gaps that are noted for each. */
#ifndef RANKING_STORED_PARTITIONS_H
#define RANKING_STORED_PARTITIONS_H

#include "common/storage/batch.h"

/* See ranking._partition. */
typedef struct StoredPartition
{
	ReadPosition position;
	char topic_id[TOPIC_ID_BYTES]; /* empty if it is not known */
	int64 start_offset;
	RecordMark first;
	int64 reread_until;
	TimestampTz reread_from;
	const char *error;      /* NULL unless it is stopped */
	TimestampTz latest_day; /* the start of the latest day that it has counted in, or DT_NOBEGIN */
} StoredPartition;

/* A source's partitions, in order from 0. */
extern List *partitions_load(int32 source_id);

/* Stores what seldom changes. A new partition is added, with its position at its start. */
extern void partition_save(const StoredPartition *partition);
extern void partition_save_position(const ReadPosition *position);

/* Notes that the record at this offset holds an event that counts at this time. */
extern void partition_save_day(int32 source_id, int32 partition, int64 offset, TimestampTz at);

/* Records that Kafka deleted before they were read. */
typedef struct Gap
{
	int32 source_id;
	int32 partition;
	int64 first_offset;
	int64 last_offset;
	TimestampTz noticed_at;
} Gap;

extern void gap_save(const Gap *gap);

/* The latest among a board's present sources. False if there is none. */
extern bool gap_load_latest(const Board *board, Gap *gap);

#endif
