/* What the consumer knows of each topic and partition, and the part of it that is stored. */
#ifndef RANKING_TOPICS_H
#define RANKING_TOPICS_H

#include "common/kafka/metadata.h"
#include "worker/sources.h"

#define NO_OFFSET (-1)

typedef enum Fetch
{
	FETCH_NONE,     /* until a survey shows where the log lies */
	FETCH_DOUBTED,  /* to be started again at once */
	FETCH_CHECKING, /* from the last record read, to see that it is still there */
	FETCH_READING
} Fetch;

/* A record by which a log can be recognised. */
typedef struct Landmark
{
	int64 offset; /* NO_OFFSET if there is none */
	int64 fingerprint;
} Landmark;

typedef struct Partition
{
	struct Topic *topic;
	int32 id;

	/* See ranking._partition. */
	int64 start_offset;
	int64 next_offset;
	int64 end_offset;
	Landmark first;
	Landmark last;
	TimestampTz last_time;
	int64 reread_until;
	TimestampTz reread_from;
	const char *error;

	int64 stored_offset; /* next_offset as it is in the table, or NO_OFFSET */
	char topic_id[TOPIC_ID_BYTES];
	bool changed;
	TimestampTz counted_until; /* the end of the latest day that it has counted in */

	Fetch fetch;
	uint64 first_take;  /* its records in earlier batches are from before it was last started */
	bool at_end;        /* nothing more can be read until something is committed */
	bool refuted;       /* stopped, and looking again would change nothing */
	bool last_is_gone;  /* not fetched until a survey tells whether compaction can explain that */
	int64 fetched_from; /* where it was last started */
	rd_kafka_resp_err_t failure; /* why fetching fails */
	int64 failure_offset;

	int64 low_offset;
	int64 offset_when_asked; /* next_offset when the survey in hand began */
	int64 surveyed_end;
	bool keeping_up; /* it had passed one survey's end by the next */
	int64 sync_end;  /* NO_OFFSET until a survey has told */
} Partition;

typedef struct Topic
{
	Source *source;
	TimestampTz start_time; /* DT_NOBEGIN for the beginning */
	List *partitions;       /* in order, from 0 */
	rd_kafka_topic_t *handle;
	bool found;       /* the last survey listed its partitions */
	bool missing;     /* the last survey found that it does not exist */
	bool sync_listed; /* one of those two has held since sync asked */
} Topic;

extern List *all_topics;
extern List *all_partitions;

/* In a transaction. */
extern void topics_load(void);

extern Partition *partition_add(Topic *topic, int64 start_offset);

/* Notes that the record at this offset counts in a later day than any before it. */
extern void partition_note_day(Partition *partition, int64 offset, TimestampTz at);

/* Notes that the records from next_offset up to this offset are lost. */
extern void partition_note_gap(Partition *partition, int64 until);

/* The latest gap, in words, if it is recent; otherwise NULL. */
extern const char *topics_recent_gap(void);

extern bool topics_have_news(void);
extern void topics_save(void);

#endif
