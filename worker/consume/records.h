/* Passes fetched records to a counter, and moves their partitions on. Any thread may do this. */
#ifndef RANKING_RECORDS_H
#define RANKING_RECORDS_H

#include "worker/consume/fetcher.h"
#include "worker/count/counter.h"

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

#endif
