/* Passes fetched records to ingest, and moves their partitions' offsets. */
#ifndef RANKING_RECORDS_H
#define RANKING_RECORDS_H

#include "extension/kafka/client.h"

/* Frees the records. */
extern void records_deliver(rd_kafka_message_t **records, int count);

#endif
