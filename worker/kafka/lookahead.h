/* Batches of records, from the fetcher. In a backlog, their JSON has mostly been parsed already. */
#ifndef RANKING_LOOKAHEAD_H
#define RANKING_LOOKAHEAD_H

#include <stdatomic.h>

#include "extension/decode/json.h"
#include "worker/kafka/fetcher.h"

typedef struct Batch
{
	uint64 take; /* as fetcher_take numbered it */
	int count;
	rd_kafka_message_t *records[FETCH_BATCH];

	/* The first so many documents may be read. One that is NULL is left to the decoder. */
	atomic_int prepared;
	JsonNode *documents[FETCH_BATCH];
} Batch;

/* The next batch, which is empty if there is nothing to read. Release it before taking another. */
extern Batch *lookahead_take(bool behind);
extern void lookahead_release(Batch *batch);

#endif
