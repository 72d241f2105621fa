/* Decides where each partition is read from, and stops one whose log is no longer the same. */
#ifndef RANKING_POSITION_H
#define RANKING_POSITION_H

#include "common/kafka/metadata.h"
#include "worker/kafka/topics.h"

/* Whether a survey should come soon. */
extern bool position_wants_survey(void);

/* Sets a survey's questions, just before it begins. */
extern void position_prepare_survey(Topic *topic, TopicMetadata *survey);

/* Takes in a survey: adds partitions, and starts or stops them. */
extern void position_surveyed(Topic *topic, const TopicMetadata *survey);

/* Stops fetching, so that the batch in hand is passed over, and then checks the logs again. */
extern void position_doubt_all(void);
extern void position_check_doubted(void);

/* Takes the first record of a partition that is being checked. */
extern void position_check(Partition *partition, const rd_kafka_message_t *record);

/* Takes an error, or the end of a partition. */
extern void position_event(Partition *partition, const rd_kafka_message_t *event);

#endif
