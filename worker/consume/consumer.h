/*
 * The stage that reads the board's topics, from the offsets in PostgreSQL. Its threads count the
 * records, and it hands their counts over for each commit. None of these calls waits for Kafka.
 */
#ifndef RANKING_CONSUMER_H
#define RANKING_CONSUMER_H

#include "worker/consume/source_group.h"

typedef struct Consumer Consumer;

/* Needs a transaction and a lasting memory context. A board with no source never uses Kafka. */
extern Consumer *consumer_create(Worker *worker, const List *sources, IdSet *ids);

/*
 * Lets the threads count or stops them, follows Kafka's metadata and updates the status. Call it
 * outside any transaction, at least every 100 ms and whenever consumer_socket is readable.
 */
extern void consumer_step(Consumer *consumer, bool may_count);
extern pgsocket consumer_socket(const Consumer *consumer);

/*
 * Returns the status as of the last step or take. Every record that it shows as read has been
 * taken, or will be by the next consumer_take.
 */
extern const ConsumerStatus *consumer_status(const Consumer *consumer);

/* What has been counted since the last take. */
extern CounterLoad consumer_load(const Consumer *consumer);

/*
 * Asks the threads to pack their counts, and returns whether they have. consumer_take works without
 * this, but then does the packing itself.
 */
extern bool consumer_prepare(Consumer *consumer);

/*
 * Moves the threads' counts and the partitions' positions into counts, which is called a take. Call
 * it in the transaction that commits them.
 */
extern void consumer_take(Consumer *consumer, Counts *counts);

/* Tells the consumer that all it has handed over is now in the tables, and not in the journal. */
extern void consumer_note_stored(Consumer *consumer);

/* Asks Kafka afresh for its partitions and their ends, which the status then measures against. */
extern void consumer_begin_sync(Consumer *consumer);
extern void consumer_end_sync(Consumer *consumer);

#endif
