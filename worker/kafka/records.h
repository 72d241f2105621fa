/* Passes fetched records to ingest, and moves their partitions' offsets. */
#ifndef RANKING_RECORDS_H
#define RANKING_RECORDS_H

#include "worker/kafka/lookahead.h"

extern void records_deliver(Batch *batch);

#endif
