/* Runs surveys on a thread with its own client, so that no PostgreSQL process waits for Kafka. */
#ifndef RANKING_KAFKA_METADATA_THREAD_H
#define RANKING_KAFKA_METADATA_THREAD_H

#include "nodes/pg_list.h"

#include "common/kafka/metadata.h"

typedef struct MetadataThread MetadataThread;

/*
 * For a list of topics' names. It writes a byte to its own copy of wake_fd after each metadata.
 * group may be NULL. Fails as kafka_open does.
 */
extern MetadataThread *metadata_thread_create(const List *topics, const char *group, int wake_fd,
                                              char **failure);

/* Returns at once; the thread cleans up when it can. */
extern void metadata_thread_abandon(MetadataThread *thread);

/* Surveys every topic. Until it is idle again, the two calls after these are out of bounds. */
extern void metadata_thread_ask(MetadataThread *thread);
extern bool metadata_thread_is_idle(MetadataThread *thread);

extern TopicMetadata *metadata_thread_topic(MetadataThread *thread, int index);

/* What kept a topic from being surveyed in full, with the cure; NULL if nothing did. */
extern char *metadata_thread_failure(MetadataThread *thread, int index);

extern rd_kafka_t *metadata_thread_client(MetadataThread *thread);

#endif
