/* Runs surveys on a thread with its own client, so that no PostgreSQL process waits for Kafka. */
#ifndef RANKING_KAFKA_SURVEYOR_H
#define RANKING_KAFKA_SURVEYOR_H

#include "nodes/pg_list.h"

#include "common/kafka/survey.h"

typedef struct Surveyor Surveyor;

/*
 * For a list of topics' names. It writes a byte to its own copy of wake_fd after each survey. group
 * may be NULL. Fails as kafka_open does.
 */
extern Surveyor *surveyor_create(const List *topics, const char *group, int wake_fd,
                                 char **failure);

/* Returns at once; the thread cleans up when it can. */
extern void surveyor_abandon(Surveyor *surveyor);

/* Surveys every topic. Until it is idle again, the two calls after these are out of bounds. */
extern void surveyor_ask(Surveyor *surveyor);
extern bool surveyor_is_idle(Surveyor *surveyor);

extern TopicSurvey *surveyor_topic(Surveyor *surveyor, int index);

/* What kept a topic from being surveyed in full, with the cure; NULL if nothing did. */
extern char *surveyor_failure(Surveyor *surveyor, int index);

extern rd_kafka_t *surveyor_client(Surveyor *surveyor);

#endif
