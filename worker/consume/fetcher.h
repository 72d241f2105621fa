/* A Kafka client that fetches the records of one thread's partitions into one queue. */
#ifndef RANKING_FETCHER_H
#define RANKING_FETCHER_H

#include "worker/consume/topics.h"

#define FETCH_BATCH 500

typedef struct Fetcher Fetcher;

/*
 * Call this on the main thread. The thread with the given number makes all the other calls. A byte
 * is written to wake_fd when records arrive. It fails as kafka_open does.
 */
extern Fetcher *fetcher_create(const Topics *topics, int thread, int wake_fd, char **failure);

/* This may block for ever. */
extern void fetcher_free(Fetcher *fetcher);

/* Starts and stops fetching, as the partitions' states and threads now ask. */
extern void fetcher_follow(Fetcher *fetcher);

/* Takes up to FETCH_BATCH records and errors, without waiting. behind says that Kafka has more. */
extern int fetcher_take(Fetcher *fetcher, rd_kafka_message_t **records, bool behind);

/* A record's partition, or NULL if that has been stopped or started again since it was fetched. */
extern Partition *fetcher_partition(const Fetcher *fetcher, const rd_kafka_message_t *record);

/* Whether a log may have been replaced since the last call, without the client reporting it. */
extern bool fetcher_has_doubts(Fetcher *fetcher);

/* Has the client look up a topic's partitions again. */
extern void fetcher_refresh(Fetcher *fetcher, int topic_index);

/* Passes the high watermarks to the partitions, and discards events. Call it regularly. */
extern void fetcher_poll(Fetcher *fetcher);

#endif
