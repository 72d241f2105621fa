/*
 * The shared memory between a worker and a transform's process: a queue each way, and what the
 * process is to run. A request is a run of entries. It gets one or more replies, in order, whose
 * results together are one for each entry.
 */
#ifndef RANKING_TRANSFORM_CHANNEL_H
#define RANKING_TRANSFORM_CHANNEL_H

#include "port/atomics.h"
#include "storage/shm_mq.h"

#define QUEUE_BYTES ((Size) 2 * 1024 * 1024)

typedef struct Channel
{
	char requests[QUEUE_BYTES]; /* each holds a shm_mq */
	char replies[QUEUE_BYTES];
	Oid database;

	/* The worker raises this when it wants to be sure that a failure is not an old one. */
	pg_atomic_uint32 epoch;

	/* The board's name and time zone, then the fields of a StoredTransform. Each ends with NUL. */
	char names[FLEXIBLE_ARRAY_MEMBER];
} Channel;

typedef enum ReplyKind
{
	REPLY_RESULTS,    /* entries follow */
	REPLY_LOCKED_OUT, /* nothing follows, and the process will try again */
	REPLY_UNUSABLE    /* why the function can't be called follows, and the process will try again */
} ReplyKind;

/* Begins each reply. */
typedef struct ReplyHeader
{
	ReplyKind kind;
	uint32 epoch; /* as it was before the attempt */
} ReplyHeader;

#endif
