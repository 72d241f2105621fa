/* Frees records that have been read. */
#ifndef RANKING_DISPOSAL_H
#define RANKING_DISPOSAL_H

#include "worker/kafka/fetcher.h"

/* Takes at most FETCH_BATCH. */
extern void records_dispose(rd_kafka_message_t *const *records, int count);

#endif
