/*
 * The stage that reads the board's topics, from the offsets in PostgreSQL. Its threads count the
 * records, and it hands their counts over for each commit. None of these calls waits for Kafka.
 */
#ifndef RANKING_CONSUMER_H
#define RANKING_CONSUMER_H

#include "worker/consume/progress.h"
#include "worker/count/counter.h"
#include "worker/worker.h"

typedef struct Consumer Consumer;

typedef struct ConsumerStatus
{
	ReadProgress progress;
	bool has_backlog;    /* much is waiting, and is being worked off */
	int64 read_messages; /* since the worker started */

	/* Between consumer_begin_sync and consumer_end_sync. */
	SyncReach reach;
	char why[TROUBLE_BYTES]; /* unless it is done */
} ConsumerStatus;

/* In a transaction, and in a context that lasts. A board with no source never touches Kafka. */
extern Consumer *consumer_create(Worker *worker, const List *sources, IdSet *ids);

/*
 * Outside any transaction, at least every 100 ms and whenever consumer_socket is readable: lets the
 * threads count or stops them, follows Kafka's metadata and brings the status up to date.
 */
extern void consumer_step(Consumer *consumer, bool may_count);
extern pgsocket consumer_socket(const Consumer *consumer);

/* As of the last step or take. Whatever it counts as read is in the next take. */
extern const ConsumerStatus *consumer_status(const Consumer *consumer);

/* What has been counted since the last take. */
extern CounterLoad consumer_load(const Consumer *consumer);

/* Has the threads make ready for a take, and returns whether they are. A take need not wait. */
extern bool consumer_prepare(Consumer *consumer);

/* In the committing transaction: adds the threads' counts and the partitions' positions. */
extern void consumer_take(Consumer *consumer, Counts *counts);

/* Tells it that all which was taken is now in the tables that users read. */
extern void consumer_note_stored(Consumer *consumer);

/* Asks Kafka afresh for its partitions and their ends, which the status then measures against. */
extern void consumer_begin_sync(Consumer *consumer);
extern void consumer_end_sync(Consumer *consumer);

#endif
