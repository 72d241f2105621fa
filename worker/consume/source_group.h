/*
 * Topics that are read together, with their own Kafka clients and threads: those of one cluster, or
 * one topic that has a transform. No group waits for another. Only the main thread may call these.
 */
#ifndef RANKING_SOURCE_GROUP_H
#define RANKING_SOURCE_GROUP_H

#include "common/kafka/metadata_thread.h"
#include "worker/consume/progress.h"
#include "worker/consume/schema_loader.h"
#include "worker/consume/thread_pool.h"

typedef struct ConsumerStatus
{
	ReadProgress progress;
	bool has_backlog;    /* much is waiting, and is being worked off */
	int64 read_messages; /* since the worker started */

	/* Between consumer_begin_sync and consumer_end_sync. */
	SyncReach reach;
	char why[TROUBLE_BYTES]; /* the reason, unless reach is REACH_DONE */
} ConsumerStatus;

/* Whether the partitions' end offsets in PostgreSQL are the ones that Kafka last listed. */
typedef enum EndsState
{
	ENDS_SETTLED, /* they are, or Kafka could not tell */
	ENDS_LISTED,  /* they wait for a take */
	ENDS_TAKEN    /* they wait for the journal to be applied */
} EndsState;

typedef struct SourceGroup
{
	Worker *worker;
	ThreadPool pool;
	Topics *topics;
	SchemaLoader *schemas;
	const char *group_id; /* of the consumer group that gets a copy of the offsets */
	ConsumerStatus status;
	int64 taken_messages;
	int64 seen_messages; /* how many had been read at the last look */
	int64 read_ms;       /* when that last grew */

	MetadataThread *metadata; /* NULL until the clients can be made */
	bool is_asking;
	int64 answered_ms;           /* 0 until the first answer, or failure to make the clients */
	char failure[TROUBLE_BYTES]; /* of that answer */
	EndsState ends;
	int64 lag_known_ms; /* when the stored ends were last confirmed, or 0 if they are unknown */

	bool is_syncing;
	bool has_asked_for_sync; /* the latest request began after group_begin_sync */
	int64 held_since_ms;

	int64 mirrored_ms;
	bool mirror_is_stale;
} SourceGroup;

/* Takes a list of StoredSource. The board's groups share the memory for a batch evenly. */
extern SourceGroup *group_create(Worker *worker, const List *sources, IdSet *ids, int wake_fd,
                                 int group_count);

/* Whether it should be looked at now. */
extern bool group_has_news(SourceGroup *group, bool may_count);
extern void group_note_stored(SourceGroup *group);

/* The rest need the group's threads paused. See consumer.h for what they do. */
extern void group_look(SourceGroup *group, bool may_count);
extern void group_take(SourceGroup *group, Counts *counts);
extern void group_begin_sync(SourceGroup *group);

/* Why Kafka can't be read, or NULL. */
extern const char *group_failure(const SourceGroup *group);

#endif
