/* The client that fetches records, from all partitions into one queue. */
#ifndef RANKING_FETCHER_H
#define RANKING_FETCHER_H

#include "worker/kafka/topics.h"

#define FETCH_BATCH 500

/* A byte is written to wake_fd when records arrive. Fails as kafka_open does. */
extern bool fetcher_open(int wake_fd, char **failure);

/* Starting drops what was fetched from the partition before, and sets its first_take. */
extern void fetcher_start(Partition *partition, int64 offset, Fetch fetch);
extern void fetcher_stop(Partition *partition);

/* Has the client look up a topic's partitions again. */
extern void fetcher_refresh(Topic *topic);

/*
 * Up to FETCH_BATCH records and errors, without waiting. behind says that more are in Kafka. Each
 * call gets a higher number in take. This alone may be called from another thread.
 */
extern int fetcher_take(rd_kafka_message_t **records, bool behind, uint64 *take);

/* Whether, since the last call, a log may have been replaced without any error being told. */
extern bool fetcher_has_doubts(TimestampTz now);

/* The high watermark that came with the last fetch; negative if there was none. */
extern int64 fetcher_end(const Partition *partition);

/* To be called now and then. */
extern void fetcher_discard_events(void);

#endif
