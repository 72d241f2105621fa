/*
 * Fetches topics' metadata on a thread with its own client, so that the main thread never waits for
 * Kafka. Only the main thread may call these functions.
 */
#ifndef RANKING_KAFKA_METADATA_THREAD_H
#define RANKING_KAFKA_METADATA_THREAD_H

#include "nodes/pg_list.h"

#include "common/kafka/metadata.h"

typedef struct MetadataThread MetadataThread;

/*
 * Starts a thread for a list of a cluster's topic names, or fails as kafka_open does. The thread
 * lasts as long as the process, and writes a byte to wake_fd after each fetch. group is the
 * client's group.id, and may be NULL.
 */
extern MetadataThread *metadata_thread_create(const char *cluster, const List *topics,
                                              const char *group, int wake_fd, char **failure);

/* Begins to fetch the metadata of every topic. */
extern void metadata_thread_ask(MetadataThread *thread);
extern bool metadata_thread_is_idle(MetadataThread *thread);

/* Returns a topic's questions and answers, which may be used only while the thread is idle. */
extern TopicMetadata *metadata_thread_topic(MetadataThread *thread, int index);

/* Returns NULL, or why a topic's answers are incomplete and what to do. The thread must be idle. */
extern char *metadata_thread_failure(MetadataThread *thread, int index);

extern rd_kafka_t *metadata_thread_client(MetadataThread *thread);

#endif
