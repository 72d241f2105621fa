/*
 * Freeing a record contends for malloc's lock with the thread that fetches, which would cost the
 * worker a tenth of its time in a backlog. So full batches go to a thread that does nothing else.
 */
#include "postgres.h"

#include <semaphore.h>

#include "extension/thread.h"
#include "worker/kafka/disposal.h"

#define RING_BATCHES 16

static rd_kafka_message_t *ring[RING_BATCHES][FETCH_BATCH];
static sem_t filled;
static sem_t vacant;

static void
destroy(rd_kafka_message_t *const *records, int count)
{
	for (int i = 0; i < count; i++)
		rd_kafka_message_destroy(records[i]);
}

static void *
empty_ring(void *argument)
{
	for (uint32 next = 0;;)
		if (sem_wait(&filled) == 0)
		{
			destroy(ring[next++ % RING_BATCHES], FETCH_BATCH);
			sem_post(&vacant);
		}
	return NULL;
}

static bool
ring_has_room(void)
{
	static bool started;

	if (!started && (sem_init(&filled, 0, 0) != 0 || sem_init(&vacant, 0, RING_BATCHES) != 0 ||
	                 !thread_start(empty_ring, NULL)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
		        errmsg("could not start a thread: %m"));
	started = true;
	return sem_trywait(&vacant) == 0;
}

void
records_dispose(rd_kafka_message_t *const *records, int count)
{
	static uint32 next;

	if (count < FETCH_BATCH || !ring_has_room())
	{
		destroy(records, count);
		return;
	}
	memcpy(ring[next++ % RING_BATCHES], records, sizeof(ring[0]));
	sem_post(&filled);
}
