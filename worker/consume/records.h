/* Passes fetched records to a counter, and moves their partitions on. Any thread may do this. */
#ifndef RANKING_RECORDS_H
#define RANKING_RECORDS_H

#include "worker/consume/fetcher.h"
#include "worker/count/counter.h"
#include "worker/transform/job.h"

/* Records are counted this many at a time, so that they are still in the cache when freed. */
#define RUN_RECORDS 100

/* A record as the counter's get_headers sees it. */
typedef struct HeaderSource
{
	struct RecordReader *reader;
	rd_kafka_message_t *record;
} HeaderSource;

/* Set the first three fields and zero the rest, which is room to work in. */
typedef struct RecordReader
{
	const Board *board;
	Fetcher *fetcher;
	Counter *counter;

	Message messages[RUN_RECORDS];
	Origin origins[RUN_RECORDS];
	TimestampTz latest[RUN_RECORDS];
	HeaderSource header_sources[RUN_RECORDS];
	Header *headers; /* in the heap */
	uint32 header_capacity;
} RecordReader;

/* Takes records and errors in the order in which they were fetched, and frees them. */
extern void records_read(RecordReader *reader, rd_kafka_message_t **records, int count);

/* How many of the first records are of one partition, which is called a run. An error is one. */
extern int records_run_length(rd_kafka_message_t **records, int count);

/*
 * Sets the reader's messages from a run. Errors and records that have been counted before become
 * tombstones, so that a transform passes them by.
 */
extern void records_describe_run(RecordReader *reader, const Partition *partition,
                                 rd_kafka_message_t **records, int length);

/*
 * Reads and frees a run, or only frees it if the partition is NULL. If there is a job, its results
 * from number first on take the place of the payloads.
 */
extern void records_read_run(RecordReader *reader, Partition *partition,
                             rd_kafka_message_t **records, int length, TransformJob *job,
                             int first);

#endif
