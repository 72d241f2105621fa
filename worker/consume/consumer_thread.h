/* A thread that fetches, decodes, checks and tallies the records of its own partitions. */
#ifndef RANKING_CONSUMER_THREAD_H
#define RANKING_CONSUMER_THREAD_H

#include <pthread.h>
#include <stdatomic.h>

#include "worker/consume/held_records.h"

/*
 * What a group's threads share. Each holds the lock for reading while it works on some hundreds of
 * records. The main thread pauses them all by taking it for writing, and may then use whatever they
 * have: the fields here, their partitions and their counters.
 */
typedef struct ThreadCommons
{
	pthread_rwlock_t lock;
	Topics topics;
	Transformer *transformer; /* NULL unless the group is one topic with a transform */
	bool may_count;
	time_t limits_set_at; /* when the counters' limits were brought up to the clock */
	const BoardSlot *slot;
	uint64 requests_seen; /* slot->requests at that time */
	Size max_bytes;       /* of each counter */

	/* These need no lock. */
	int wake_fd;           /* the threads write here to wake the main one */
	atomic_bool has_ended; /* a partition has reached what a sync waits for, or lacks a schema */
} ThreadCommons;

typedef struct ConsumerThread
{
	ThreadCommons *commons;
	int number;
	int wake[2];
	RecordReader reader;
	HeldRecords held;
	int64 polled_ms;
	bool must_end; /* once this is set, the main thread must not touch the struct again */

	/* These need no lock. The first three are the counter's load, which the main thread resets. */
	_Atomic int64 messages;
	_Atomic int64 counted;
	atomic_bool is_full;
	atomic_bool must_pack; /* set by the main thread, and cleared once the counter is packed */
} ConsumerThread;

/*
 * Makes a thread's client and starts it, while the others are paused. Fails as kafka_open does. The
 * counter remains the caller's, to be freed once the thread has been told to end.
 */
extern ConsumerThread *consumer_thread_start(ThreadCommons *commons, int number, Counter *counter,
                                             char **failure);

/* Wakes the thread, so that it looks again at its partitions and flags. */
extern void consumer_thread_wake(ConsumerThread *thread);

#endif
