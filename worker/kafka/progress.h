/* How far the partitions have been read. The calls of consumer.h that tell this are here too. */
#ifndef RANKING_KAFKA_PROGRESS_H
#define RANKING_KAFKA_PROGRESS_H

#include "common/kafka/metadata.h"
#include "worker/kafka/topics.h"

/* Forgets the ends that sync waits for, and takes new ones from a survey that began since. */
extern void progress_forget_ends(void);
extern void progress_take_ends(Topic *topic, const TopicMetadata *survey);
extern bool progress_lacks_ends(void);

/* Shows in status what keeps partitions from being read. */
extern void progress_set_failure(const char *failure);
extern void progress_report(void);

#endif
