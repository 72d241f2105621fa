/* Reads the board's topics from the offsets in PostgreSQL. None of these calls waits for Kafka. */
#ifndef RANKING_CONSUMER_H
#define RANKING_CONSUMER_H

#include "common/storage/shared.h"

/* Once, in a transaction, after sources_load. A board with no source never touches Kafka. */
extern void consumer_start(void);

/*
 * Outside any transaction, at least every 100 ms: passes some hundreds of messages to ingest,
 * and does the consumer's upkeep. Returns 0 only once there is nothing to read, and it is then safe
 * to sleep on consumer_socket, which may be PGINVALID_SOCKET.
 */
extern int consumer_poll(void);
extern pgsocket consumer_socket(void);

/* Whether offsets, lag or anything else has changed that consumer_save would write. */
extern bool consumer_has_news(void);

/* In the committing transaction; an ERROR if the stored offsets are not those it started from. */
extern void consumer_save(void);

/* After that transaction has committed. */
extern void consumer_committed(void);

/* Messages known to be waiting in Kafka. */
extern int64 consumer_lag(void);

/* For the watchdog. Records behind a producer's open transaction are not waiting for us. */
extern Work consumer_work(void);

/* Whether some partition is being fetched and has not reached its end. */
extern bool consumer_is_reading(void);

/* Whether every partition has been found and was, lately, read to its end. */
extern bool consumer_caught_up(void);

/* The record time of the partition that is furthest behind; one that is at its end is at now. */
extern TimestampTz consumer_slowest_time(TimestampTz now);

typedef enum Reach
{
	REACH_WAITING,
	REACH_DONE,
	REACH_HELD,  /* done, but for records behind another producer's open transaction */
	REACH_FAILED /* a partition is stopped */
} Reach;

/*
 * For sync. The first notes that Kafka must be asked, afresh, for its partitions and their ends.
 * The second tells whether all before those ends has been passed to ingest and, if not done, why.
 */
extern void consumer_mark_ends(void);
extern Reach consumer_reach(const char **why);

#endif
