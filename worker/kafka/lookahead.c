/*
 * In a backlog, a second thread parses the next few batches and frees those that have been read.
 *
 * The worker never waits for it: whatever it has not reached, the worker does itself. Batches pass
 * through a ring in order, and each of the four counters has one writer.
 */
#include "postgres.h"

#include <semaphore.h>

#include "utils/memutils.h"

#include "extension/decode/document.h"
#include "extension/thread.h"
#include "worker/kafka/lookahead.h"

#define RING_BATCHES 16
#define AHEAD_BATCHES 8

/* For a batch's documents. Those that don't fit are not parsed ahead. */
#define ROOM_BYTES ((Size) 1536 * 1024)

typedef struct RingEntry
{
	Batch batch;
	_Alignas(MAXIMUM_ALIGNOF) char room[ROOM_BYTES];
} RingEntry;

static RingEntry *ring;
static _Atomic uint64 queued;
static _Atomic uint64 taken;
static _Atomic uint64 released;
static _Atomic uint64 freed; /* by the thread */
static sem_t has_work;

/* For live traffic, whose small batches are not worth waking a thread for. */
static Batch direct;

static void
free_records(const Batch *batch)
{
	for (int i = 0; i < batch->count; i++)
		rd_kafka_message_destroy(batch->records[i]);
}

static void
prepare(uint64 number)
{
	RingEntry *entry = &ring[number % RING_BATCHES];
	Batch *batch = &entry->batch;
	char *room = entry->room;

	for (int i = 0; i < batch->count && taken <= number; i++)
	{
		const rd_kafka_message_t *record = batch->records[i];

		batch->documents[i] = document_prepare((Text){record->payload, (int) record->len}, &room,
		                                       entry->room + ROOM_BYTES);
		atomic_store_explicit(&batch->prepared, i + 1, memory_order_release);
	}
}

static void *
run_thread(void *argument)
{
	for (uint64 next = 0;;)
	{
		if (freed < released)
		{
			free_records(&ring[freed % RING_BATCHES].batch);
			freed++;
		}
		else if (next < queued)
			prepare(next++);
		else
			(void) sem_wait(&has_work);

		/* An entry that has been freed may be filled again at any moment. */
		next = Max(next, freed);
	}
	return NULL;
}

static void
start_thread(void)
{
	ring = MemoryContextAlloc(TopMemoryContext, RING_BATCHES * sizeof(RingEntry));
	if (sem_init(&has_work, 0, 0) != 0 || !thread_start(run_thread, NULL))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
		        errmsg("could not start a thread: %m"));
}

/* Returns whether it is full, which means that more records are probably waiting. */
static bool
fill(Batch *batch, bool behind)
{
	batch->count = fetcher_take(batch->records, behind, &batch->take);
	batch->prepared = 0;
	return batch->count == FETCH_BATCH;
}

Batch *
lookahead_take(bool behind)
{
	static bool more_wait;
	Batch *batch = &direct;

	if (taken < queued)
		batch = &ring[taken++ % RING_BATCHES].batch;
	else
		more_wait = fill(&direct, behind);

	while (more_wait && queued - taken < AHEAD_BATCHES && queued - freed < RING_BATCHES)
	{
		if (ring == NULL)
			start_thread();

		Batch *ahead = &ring[queued % RING_BATCHES].batch;

		more_wait = fill(ahead, behind);
		queued += ahead->count > 0;
		sem_post(&has_work);
	}
	return batch;
}

void
lookahead_release(Batch *batch)
{
	if (batch == &direct)
		free_records(batch);
	else
	{
		released++;
		sem_post(&has_work);
	}
}
