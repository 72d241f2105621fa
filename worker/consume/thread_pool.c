/* Starts, pauses and ends the consumer threads, and decides which reads each partition. */
#include "postgres.h"

#include "miscadmin.h"

#include "common/base/settings.h"
#include "common/base/thread.h"
#include "worker/consume/thread_pool.h"
#include "worker/memory.h"

/* The counters of all a board's threads may hold this much together. */
#define BATCH_BYTES ((Size) 192 * 1024 * 1024)

/* Moving fewer messages than this to another thread would cost more than it saves. */
#define MOVED_MESSAGES 50000

/* A thread with no more than this to read can take on more. */
#define IDLE_MESSAGES 10000

/* The main thread packs fewer messages than this in about a millisecond. */
#define PACKED_MESSAGES 20000

#define SPARE_THREAD_MS 10000
#define RETRY_MS 2000
#define PAUSE_CHECK_NS 100000000

void
pool_init(ThreadPool *pool, Worker *worker, const List *sources, IdSet *ids, int wake_fd,
          int pool_count)
{
	pthread_rwlockattr_t attributes;

	*pool = (ThreadPool){
		.worker = worker, .sources = sources, .ids = ids, .batch_bytes = BATCH_BYTES / pool_count};
	pool->commons.wake_fd = wake_fd;

	/* By default, busy threads could keep the main one waiting for ever. */
	pthread_rwlockattr_init(&attributes);
	pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
	pthread_rwlock_init(&pool->commons.lock, &attributes);
}

/* A thread that has failed, or is stuck in a library, must not keep the server from stopping. */
void
pool_pause(ThreadPool *pool)
{
	for (;;)
	{
		struct timespec deadline;

		thread_check();
		clock_gettime(CLOCK_REALTIME, &deadline);
		deadline.tv_nsec += PAUSE_CHECK_NS;
		deadline.tv_sec += deadline.tv_nsec / 1000000000;
		deadline.tv_nsec %= 1000000000;
		if (pthread_rwlock_timedwrlock(&pool->commons.lock, &deadline) == 0)
			return;
		CHECK_FOR_INTERRUPTS();
	}
}

void
pool_resume(ThreadPool *pool)
{
	pthread_rwlock_unlock(&pool->commons.lock);
}

void
pool_wake(ThreadPool *pool)
{
	for (int i = 0; i < pool->count; i++)
		consumer_thread_wake(pool->threads[i]);
}

CounterLoad
pool_load(const ThreadPool *pool)
{
	CounterLoad load = {0};

	for (int i = 0; i < pool->count; i++)
	{
		load.messages += pool->threads[i]->messages;
		load.counted += pool->threads[i]->counted;
		load.is_full |= pool->threads[i]->is_full;
	}
	return load;
}

bool
pool_pack(ThreadPool *pool)
{
	bool packed = true;

	for (int i = 0; i < pool->count; i++)
	{
		ConsumerThread *thread = pool->threads[i];

		if (!pool->asked_to_pack && thread->counted >= PACKED_MESSAGES)
		{
			thread->must_pack = true;
			consumer_thread_wake(thread);
		}
		packed &= !thread->must_pack;
	}
	pool->asked_to_pack = true;
	return packed;
}

/* A batch must leave room under the board's memory limit for its commit and for all the rest. */
static Size
counter_bytes(const ThreadPool *pool)
{
	Size most = memory_for_buffer(pool->worker);

	return Min(pool->batch_bytes, most) / Max(pool->count, 1);
}

static void
set_count(ThreadPool *pool, int count)
{
	if (pool->count > 0)
		pg_atomic_fetch_add_u32(&pool->worker->slot->extra_threads, count - pool->count);
	pool->count = count;
	pool->commons.max_bytes = counter_bytes(pool);
}

bool
pool_add_thread(ThreadPool *pool, char **failure)
{
	transaction_begin_reading(pool->worker);

	Counter *counter = counter_create(pool->commons.topics.board, pool->sources, pool->ids);

	transaction_commit(pool->worker);
	counter_set_limits(counter, pool->limits);

	ConsumerThread *thread = consumer_thread_start(&pool->commons, pool->count, counter, failure);

	if (thread == NULL)
	{
		counter_free(counter);
		return false;
	}
	pool->threads[pool->count] = thread;
	set_count(pool, pool->count + 1);
	return true;
}

void
pool_permit(ThreadPool *pool, bool may_count)
{
	pool->limits = count_limits_now(pool->worker);
	pool->commons.max_bytes = counter_bytes(pool);
	for (int i = 0; i < pool->count; i++)
	{
		counter_set_limits(pool->threads[i]->reader.counter, pool->limits);

		/* Kept tables could hold the board at its memory limit, with no commit to free them. */
		counter_shrink(pool->threads[i]->reader.counter);
	}
	if (may_count && !pool->commons.may_count)
		pool_wake(pool);
	pool->commons.may_count = may_count;
	pool->commons.limits_set_at = time(NULL);
	pool->commons.slot = pool->worker->slot;
	pool->commons.requests_seen = pool->worker->requests_seen;
}

static int64
readable_lag(const Partition *partition)
{
	return partition_is_fetched(partition) && !partition->at_end ? partition_lag(partition) : 0;
}

static int64
lag_of_thread(const ThreadPool *pool, int number)
{
	int64 lag = 0;
	ListCell *cell;

	foreach (cell, pool->commons.topics.partitions)
		if (((Partition *) lfirst(cell))->thread == number)
			lag += readable_lag(lfirst(cell));
	return lag;
}

/* Partitions of a thread that hold about half its lag. Returns NIL if they are too few to move. */
static List *
half_of_thread(const ThreadPool *pool, int number, int64 *moved)
{
	int64 total = lag_of_thread(pool, number);
	List *half = NIL;
	ListCell *cell;

	*moved = 0;
	foreach (cell, pool->commons.topics.partitions)
	{
		Partition *partition = lfirst(cell);
		int64 lag = partition->thread == number ? readable_lag(partition) : 0;

		if (lag > 0 && lag < total - 2 * *moved)
		{
			half = lappend(half, partition);
			*moved += lag;
		}
	}
	*moved = Min(*moved, total - *moved);
	return *moved >= MOVED_MESSAGES ? half : NIL;
}

/* The partitions that an idle thread would best take from another, or NIL. */
static List *
partitions_to_move(const ThreadPool *pool)
{
	List *best = NIL;
	int64 most = 0;

	for (int i = 0; i < pool->count; i++)
	{
		int64 moved;
		List *half = half_of_thread(pool, i, &moved);

		if (half != NIL && moved > most)
		{
			best = half;
			most = moved;
		}
	}
	return best;
}

/*
 * Returns a thread with little to do, starting one if need be, or -1. The limit on threads beyond a
 * group's first is for all boards together, since they share the server's cores.
 */
static int
find_idle_thread(ThreadPool *pool)
{
	char *failure;

	for (int i = 0; i < Min(pool->count, settings_ingest_threads()); i++)
		if (lag_of_thread(pool, i) <= IDLE_MESSAGES)
			return i;
	if (slots_extra_threads() + 1 >= settings_ingest_threads() || clock_ms() < pool->next_start_ms)
		return -1;
	if (pool_add_thread(pool, &failure))
		return pool->count - 1;
	pool->next_start_ms = clock_ms() + RETRY_MS;
	return -1;
}

static void
move_partition(Partition *partition, int thread)
{
	partition->thread = thread;
	partition_restart(partition);
}

void
pool_balance(ThreadPool *pool)
{
	for (int i = 0; i < pool->count; i++)
		if (lag_of_thread(pool, i) >= MOVED_MESSAGES)
			pool->behind_ms = clock_ms();

	for (int moves = 0; moves < MAX_INGEST_THREADS; moves++)
	{
		List *moving = partitions_to_move(pool);
		int thread = moving != NIL ? find_idle_thread(pool) : -1;
		ListCell *cell;

		if (thread < 0)
			return;
		foreach (cell, moving)
			move_partition(lfirst(cell), thread);
		pool_wake(pool);
	}
}

static int
needed_threads(const ThreadPool *pool)
{
	return clock_ms() - pool->behind_ms > SPARE_THREAD_MS ? 1 : settings_ingest_threads();
}

bool
pool_has_spare_threads(const ThreadPool *pool)
{
	return pool->count > needed_threads(pool);
}

static void
end_last_thread(ThreadPool *pool)
{
	ConsumerThread *thread = pool->threads[pool->count - 1];
	ListCell *cell;

	foreach (cell, pool->commons.topics.partitions)
		if (((Partition *) lfirst(cell))->thread == thread->number)
			move_partition(lfirst(cell), 0);
	counter_free(thread->reader.counter);
	thread->must_end = true;
	pool_wake(pool);
	set_count(pool, pool->count - 1);
}

void
pool_take(ThreadPool *pool, Counts *counts)
{
	for (int i = 0; i < pool->count; i++)
	{
		ConsumerThread *thread = pool->threads[i];

		counter_take(thread->reader.counter, counts);
		thread->messages = thread->counted = 0;
		thread->must_pack = false;
		if (atomic_exchange(&thread->is_full, false))
			consumer_thread_wake(thread);
	}
	pool->asked_to_pack = false;
	while (pool_has_spare_threads(pool))
		end_last_thread(pool);
}
