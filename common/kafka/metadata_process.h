/* Fetches a topic's metadata for an ordinary backend, which must not run librdkafka itself. */
#ifndef RANKING_KAFKA_METADATA_PROCESS_H
#define RANKING_KAFKA_METADATA_PROCESS_H

#include "common/kafka/metadata.h"

/*
 * Answers the questions in metadata, whose partitions it allocates with palloc. It can be
 * cancelled. A topic that does not exist has no partitions, and any other failure is an ERROR.
 */
extern void metadata_fetch_in_process(const char *cluster, const char *topic,
                                      TopicMetadata *metadata);

#endif
