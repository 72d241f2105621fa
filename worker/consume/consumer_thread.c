/* The loop of a consumer thread. Nothing that it runs calls PostgreSQL. */
#include "postgres.h"

#include <poll.h>
#include <unistd.h>

#include "postmaster/interrupt.h"

#include "common/base/clock.h"
#include "common/base/heap.h"
#include "common/base/thread.h"
#include "worker/consume/consumer_thread.h"

#define POLL_MS 100
#define IDLE_MS 500

/* Age limits that are further than this from the clock would reject events that should count. */
#define LIMITS_LAST_SECONDS 60

void
consumer_thread_wake(ConsumerThread *thread)
{
	pipe_wake(thread->wake[1]);
}

/* A pending reload or change to the board may outdate the counter's limits. */
static bool
may_count(const ConsumerThread *thread)
{
	const ThreadCommons *commons = thread->commons;

	return commons->may_count && !thread->is_full && !ConfigReloadPending &&
	       commons->slot->requests == commons->requests_seen &&
	       labs(time(NULL) - commons->limits_set_at) <= LIMITS_LAST_SECONDS;
}

/* How many of the thread's partitions have more to read, hold up a sync, or lack a schema. */
typedef struct Unfinished
{
	int behind;
	int awaited;
	int lacking_schemas;
} Unfinished;

static Unfinished
count_unfinished(const ConsumerThread *thread)
{
	Unfinished unfinished = {0};
	ListCell *cell;

	foreach (cell, thread->commons->topics.partitions)
	{
		const Partition *partition = lfirst(cell);

		if (partition->thread == thread->number)
			unfinished.lacking_schemas += partition->waits_for_schema;
		if (partition->thread != thread->number || !partition_is_fetched(partition) ||
		    partition_is_at_end(partition))
			continue;
		unfinished.behind++;
		unfinished.awaited += partition->sync_end != NO_OFFSET &&
		                      (partition->state == PARTITION_CHECKING ||
		                       partition->stored.position.next_offset < partition->sync_end);
	}
	return unfinished;
}

static void
doubt_partitions(ConsumerThread *thread)
{
	ListCell *cell;

	foreach (cell, thread->commons->topics.partitions)
		if (((Partition *) lfirst(cell))->thread == thread->number)
			partition_doubt(lfirst(cell));
}

/* Wakes the main thread at the first counted event of a batch, and when the counter is full. */
static void
show_load(ConsumerThread *thread)
{
	CounterLoad load = counter_load(thread->reader.counter, thread->commons->max_bytes);
	bool is_news = load.is_full || (load.counted > 0 && thread->counted == 0);

	thread->messages = load.messages;
	thread->counted = load.counted;
	thread->is_full = load.is_full;
	if (is_news)
		pipe_wake(thread->commons->wake_fd);
}

/* Fetches what there is room for, and counts what has its results. Returns how many of both. */
static int
read_through_transform(ConsumerThread *thread, bool behind)
{
	rd_kafka_message_t *records[FETCH_BATCH];
	int count = held_has_room(&thread->held, thread->commons->max_bytes)
	                ? fetcher_take(thread->reader.fetcher, records, behind)
	                : 0;
	ListCell *cell;

	if (fetcher_has_doubts(thread->reader.fetcher))
		doubt_partitions(thread);
	if (count > 0)
	{
		held_add(&thread->held, &thread->reader, records, count);
		pipe_wake(thread->commons->wake_fd);
	}
	count += held_read(&thread->held, &thread->reader);
	foreach (cell, thread->commons->topics.partitions)
		((Partition *) lfirst(cell))->is_transforming = thread->held.count > 0;
	return count;
}

static int
read_directly(ConsumerThread *thread, bool behind)
{
	rd_kafka_message_t *records[FETCH_BATCH];
	int count = fetcher_take(thread->reader.fetcher, records, behind);

	if (fetcher_has_doubts(thread->reader.fetcher))
		doubt_partitions(thread);
	records_read(&thread->reader, records, count);
	return count;
}

/*
 * Returns how long to sleep. That is 0 after any records, because librdkafka writes to the pipe
 * only when its queue stops being empty.
 */
static int
read_some(ConsumerThread *thread)
{
	Unfinished before = count_unfinished(thread);
	int count = thread->held.transformer != NULL ? read_through_transform(thread, before.behind > 0)
	                                             : read_directly(thread, before.behind > 0);

	fetcher_follow(thread->reader.fetcher);
	if (count == 0)
		return before.behind > 0 ? POLL_MS : IDLE_MS;

	show_load(thread);

	Unfinished after = count_unfinished(thread);

	if ((before.awaited > 0 && after.awaited == 0) ||
	    after.lacking_schemas > before.lacking_schemas)
	{
		thread->commons->has_ended = true;
		pipe_wake(thread->commons->wake_fd);
	}
	return 0;
}

static int
work(ConsumerThread *thread)
{
	if (thread->must_pack)
	{
		counter_pack(thread->reader.counter);
		thread->must_pack = false;
		pipe_wake(thread->commons->wake_fd);
	}
	fetcher_follow(thread->reader.fetcher);
	if (clock_ms() - thread->polled_ms >= POLL_MS)
	{
		fetcher_poll(thread->reader.fetcher);
		thread->polled_ms = clock_ms();
	}
	return may_count(thread) ? read_some(thread) : POLL_MS;
}

static void
sleep_until_woken(const ConsumerThread *thread, int timeout_ms)
{
	struct pollfd wake = {.fd = thread->wake[0], .events = POLLIN};
	char bytes[256];

	if (poll(&wake, 1, timeout_ms) > 0)
		(void) !read(wake.fd, bytes, sizeof(bytes));
}

static void
free_thread(ConsumerThread *thread)
{
	Assert(thread->held.count == 0);
	if (thread->reader.fetcher != NULL)
		fetcher_free(thread->reader.fetcher);
	close(thread->wake[0]);
	close(thread->wake[1]);
	heap_free(thread->reader.headers);
	heap_free(thread);
}

static void *
run(void *argument)
{
	ConsumerThread *thread = argument;

	for (bool must_end = false; !must_end;)
	{
		pthread_rwlock_rdlock(&thread->commons->lock);
		must_end = thread->must_end;

		int timeout_ms = must_end ? 0 : work(thread);

		pthread_rwlock_unlock(&thread->commons->lock);
		if (timeout_ms > 0)
			sleep_until_woken(thread, timeout_ms);
	}
	free_thread(thread);
	return NULL;
}

ConsumerThread *
consumer_thread_start(ThreadCommons *commons, int number, Counter *counter, char **failure)
{
	ConsumerThread *thread = heap_alloc(sizeof(ConsumerThread));

	thread->commons = commons;
	thread->number = number;
	kafka_pipe(thread->wake);
	thread->held = (HeldRecords){commons->transformer, thread->wake[1]};
	thread->reader.board = commons->topics.board;
	thread->reader.counter = counter;
	thread->reader.fetcher = fetcher_create(&commons->topics, number, thread->wake[1], failure);
	if (thread->reader.fetcher == NULL)
	{
		free_thread(thread);
		return NULL;
	}
	if (!thread_start(run, thread))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
		        errmsg("could not start a thread: %m"));
	return thread;
}
