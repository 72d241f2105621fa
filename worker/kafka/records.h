/* Passes fetched records to ingest, and moves their partitions' offsets. */
#ifndef RANKING_RECORDS_H
#define RANKING_RECORDS_H

#include "extension/kafka/client.h"

/* Frees the records. Returns whether an error among them calls for a survey. */
extern bool records_deliver(rd_kafka_message_t **records, int count);

#endif
