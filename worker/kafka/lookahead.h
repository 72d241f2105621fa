/* Batches of records, from the fetcher. */
#ifndef RANKING_LOOKAHEAD_H
#define RANKING_LOOKAHEAD_H

#include <stdatomic.h>

#include "common/base/text.h"
#include "worker/kafka/fetcher.h"

#define CACHE_LINE_BYTES 64

/* The parts of a message that counting needs, copied while the message is still in the cache. */
typedef struct Record
{
	Text key;
	int64 offset;
	int64 unix_ms;
	bool continues_run; /* it and the one before are records of one partition, and not errors */
} Record;

typedef struct Batch
{
	uint64 take; /* as fetcher_take numbered it */
	int count;
	rd_kafka_message_t *messages[FETCH_BATCH];
	Record records[FETCH_BATCH];
	Text payloads[FETCH_BATCH];
} Batch;

/* The next batch, which is empty if there is nothing to read. Release it before taking another. */
extern Batch *lookahead_take(bool behind);
extern void lookahead_release(Batch *batch);

#endif
