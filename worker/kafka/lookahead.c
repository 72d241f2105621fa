/*
 * In a backlog, a second thread takes the next few batches from the fetcher, and frees
 * those that have been read.
 *
 * Whatever it has not reached, the worker does itself. Batches pass through a ring in order, and
 * each of the four counters has one writer.
 */
#include "postgres.h"

#include <pthread.h>
#include <semaphore.h>

#include "utils/memutils.h"

#include "common/base/thread.h"
#include "worker/kafka/lookahead.h"

#define RING_BATCHES 16
#define PREFETCH_DISTANCE 4

#define ROOM_BYTES ((Size) 1024 * 1024)

typedef struct RingEntry
{
	Batch batch;
} RingEntry;

static RingEntry *ring;
static _Atomic uint64 queued; /* by the thread */
static _Atomic uint64 taken;
static _Atomic uint64 released;
static uint64 freed; /* by the thread */
static sem_t has_work;

/* Held from taking a batch until it has its place in the order. */
static pthread_mutex_t filling = PTHREAD_MUTEX_INITIALIZER;

/* While this is false the thread takes nothing, so the worker may sleep on the fetcher's pipe. */
static atomic_bool reads_ahead;

/* For live traffic, whose small batches are not worth waking a thread for. */
static Batch direct;

static void
free_messages(const Batch *batch)
{
	for (int i = 0; i < batch->count; i++)
	{
		/* What the library keeps of a message lies on both sides of the part that it shows. */
		const char *ahead =
			(const char *) batch->messages[Min(i + PREFETCH_DISTANCE, batch->count - 1)];

		for (ptrdiff_t line = -2; line <= 2; line++)
			__builtin_prefetch(ahead + line * CACHE_LINE_BYTES, 1);
		rd_kafka_message_destroy(batch->messages[i]);
	}
}

static void
copy_record(Batch *batch, int index)
{
	const rd_kafka_message_t *message = batch->messages[index];
	const rd_kafka_message_t *before = batch->messages[Max(index - 1, 0)];
	Record *record = &batch->records[index];

	batch->payloads[index] = (Text){message->payload, (int) message->len};
	record->key = (Text){message->key, (int) message->key_len};
	record->offset = message->offset;
	record->unix_ms = rd_kafka_message_timestamp(message, NULL);
	record->continues_run = !before->err && !message->err &&
	                        before->partition == message->partition && before->rkt == message->rkt;
}

/*
 * A full batch means that more records are probably waiting. Large ones are left in the fetcher's
 * queue, which is bounded in bytes.
 */
static void
fill(Batch *batch, bool behind)
{
	Size bytes = 0;

	batch->count = fetcher_take(batch->messages, behind, &batch->take);
	for (int i = 0; i < batch->count; i++)
	{
		copy_record(batch, i);
		bytes += batch->messages[i]->len + batch->messages[i]->key_len;
	}
	reads_ahead = batch->count == FETCH_BATCH && bytes <= ROOM_BYTES;
}

/* Returns whether it added a batch to the ring. */
static bool
queue_batch(void)
{
	Batch *batch = &ring[queued % RING_BATCHES].batch;
	bool added = false;

	pthread_mutex_lock(&filling);
	if (reads_ahead)
	{
		fill(batch, true);
		added = batch->count > 0;
		queued += added;
	}
	pthread_mutex_unlock(&filling);
	return added;
}

static void *
run_thread(void *argument)
{
	for (;;)
	{
		if (freed < released)
			free_messages(&ring[freed++ % RING_BATCHES].batch);
		else if (queued - freed >= RING_BATCHES || !queue_batch())
			(void) sem_wait(&has_work);
	}
	return NULL;
}

static void
wake_thread(void)
{
	if (ring == NULL)
	{
		ring = MemoryContextAlloc(TopMemoryContext, RING_BATCHES * sizeof(RingEntry));
		if (sem_init(&has_work, 0, 0) != 0 || !thread_start(run_thread, NULL))
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
			        errmsg("could not start a thread: %m"));
	}
	sem_post(&has_work);
}

/* Returns false if the thread has queued a batch meanwhile, which must be read first. */
static bool
fill_direct(bool behind)
{
	pthread_mutex_lock(&filling);

	bool is_next = taken == queued;

	if (is_next)
		fill(&direct, behind);
	pthread_mutex_unlock(&filling);
	if (reads_ahead)
		wake_thread();
	return is_next;
}

Batch *
lookahead_take(bool behind)
{
	if (taken == queued && fill_direct(behind))
		return &direct;
	return &ring[taken++ % RING_BATCHES].batch;
}

void
lookahead_release(Batch *batch)
{
	if (batch == &direct)
		free_messages(batch);
	else
	{
		released++;
		wake_thread();
	}
}
