/*
 * A group's consumer threads, as the main thread sees them. One reads live traffic. A backlog gets
 * more, which end soon after it does.
 */
#ifndef RANKING_THREAD_POOL_H
#define RANKING_THREAD_POOL_H

#include "common/base/settings.h"
#include "worker/consume/consumer_thread.h"
#include "worker/worker.h"

typedef struct ThreadPool
{
	Worker *worker;
	const List *sources;
	IdSet *ids;
	ThreadCommons commons;
	CountLimits limits;
	Size batch_bytes; /* how much its threads' counters may hold together */
	int count;
	ConsumerThread *threads[MAX_INGEST_THREADS];
	int64 behind_ms;     /* when there was last a backlog */
	int64 next_start_ms; /* after a thread could not be started */
	bool asked_to_pack;  /* since the last take */
} ThreadPool;

/* The caller must then load commons.topics. The threads write to wake_fd when they have news. */
extern void pool_init(ThreadPool *pool, Worker *worker, const List *sources, IdSet *ids,
                      int wake_fd, int pool_count);

/* Waits until no thread is working, and keeps them all waiting until pool_resume. */
extern void pool_pause(ThreadPool *pool);
extern void pool_resume(ThreadPool *pool);

/* What the threads have gathered since the last take. */
extern CounterLoad pool_load(const ThreadPool *pool);

/* Asks threads with large counts to pack them. Returns whether they have, so a take is quick. */
extern bool pool_pack(ThreadPool *pool);

/* The rest need the threads paused. */

/* Call it outside any transaction. It fails as kafka_open does. */
extern bool pool_add_thread(ThreadPool *pool, char **failure);

/* Lets the threads count by the clock as it is now, or stops them. */
extern void pool_permit(ThreadPool *pool, bool may_count);

/*
 * Shares out the partitions that are behind, and starts more threads if that helps. Call it outside
 * any transaction.
 */
extern void pool_balance(ThreadPool *pool);

/* Adds what every thread has counted, and ends those that are no longer needed. */
extern void pool_take(ThreadPool *pool, Counts *counts);
extern bool pool_has_spare_threads(const ThreadPool *pool);

extern void pool_wake(ThreadPool *pool);

#endif
