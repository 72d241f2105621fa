/* How far a group's partitions have been read. These functions need the threads paused. */
#ifndef RANKING_KAFKA_PROGRESS_H
#define RANKING_KAFKA_PROGRESS_H

#include "common/storage/shared.h"
#include "worker/consume/topics.h"

typedef struct ReadProgress
{
	int64 lag;        /* messages known to be waiting in Kafka */
	bool caught_up;   /* every partition has been found and was, lately, read to its end */
	bool has_news;    /* something has changed that a commit would store */
	bool has_changes; /* some of that is more than a position, and should be stored at once */
	bool wants_metadata;
	TimestampTz slowest_time; /* of the last record of the partition furthest behind, or DT_NOEND */
	Work work;                /* records behind a producer's open transaction are not waiting */
} ReadProgress;

/* That of a board with no topics. */
#define NO_READ_PROGRESS ((ReadProgress){.caught_up = true, .slowest_time = DT_NOEND})

extern ReadProgress progress_measure(const Topics *topics);
extern void progress_merge(ReadProgress *sum, const ReadProgress *more);

/* Why some partition is stopped, and why some can't be fetched. NULL if there is none. */
extern const char *progress_stoppage(const Topics *topics);
extern const char *progress_fetch_failure(const Topics *topics);

/* How far a sync's records have been read. The board has the highest of its partitions' values. */
typedef enum SyncReach
{
	REACH_DONE,
	REACH_HELD, /* done, but for records behind another producer's open transaction */
	REACH_WAITING,
	REACH_FAILED /* a partition is stopped */
} SyncReach;

/* Forgets the ends that sync waits for, and takes new ones from a request that began since. */
extern void progress_forget_ends(Topics *topics);
extern void progress_take_ends(Topic *topic, const TopicMetadata *metadata);
extern bool progress_has_ends(const Topics *topics);

/* Returns how far the records before those ends have been read, and why if that is not done. */
extern SyncReach progress_reach(const Topics *topics, const char **why);

#endif
