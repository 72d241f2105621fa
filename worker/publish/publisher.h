/* Copies the scoreboard to Redis. Counting goes on whatever Redis does. */
#ifndef RANKING_PUBLISHER_H
#define RANKING_PUBLISHER_H

#include "worker/publish/scoreboard.h"

typedef struct Publisher Publisher;

/* What the publisher needs to know about the earlier stages. */
typedef struct PipelineState
{
	int64 sequence; /* of the last commit, which the scoreboard must already reflect */
	bool sync_is_waiting;
	bool has_backlog;
} PipelineState;

/* Needs a transaction. */
extern Publisher *publisher_create(Worker *worker, Scoreboard *scoreboard);

/*
 * Outside any transaction: sends what Redis has room for, and returns whether there is more to do
 * at once. It waits for Redis only to make up for a long time without a call, such as a slow
 * commit.
 */
extern bool publisher_step(Publisher *publisher, PipelineState state);

/* Returns, for the watchdog, the progress of the window that has waited longest for an update. */
extern Work publisher_work(const Publisher *publisher);

/* Sleeps until Redis has answered, the socket is readable, the latch is set or the time is up. */
extern void publisher_sleep(Publisher *publisher, pgsocket other, long timeout_ms);

/*
 * For sync. The first asks for the scoreboard as it stands to be sent at once, and for every set to
 * be checked. The second tells whether that is done.
 */
extern void publisher_demand(Publisher *publisher);
extern bool publisher_met_demand(const Publisher *publisher);

/* Whether the board keeps out of Redis because its keys are someone else's. */
extern bool publisher_has_yielded(const Publisher *publisher);

#endif
