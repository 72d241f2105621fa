/* Copies the scoreboard to Redis. Counting never waits for any of this. */
#ifndef RANKING_PUBLISHER_H
#define RANKING_PUBLISHER_H

#include "common/storage/shared.h"
#include "worker/scoreboard.h"

/* Once, in a transaction. */
extern void publisher_start(void);

/* Outside any transaction: sends what Redis has room for. Returns whether there is more to do now.
 */
extern bool publisher_step(bool backlog);

/* For the watchdog. Progress is that of the window which has waited longest. */
extern Work publisher_work(bool backlog);

/* Sleeps until Redis has answered, the socket is readable, the latch is set or the time is up. */
extern void publisher_sleep(pgsocket other, long timeout_ms);

/* From the scoreboard, which then frees the sheet. */
extern void publisher_drop(Sheet *sheet);
extern void publisher_note_turn(void);

/*
 * For sync. The first asks for the scoreboard as it stands to be sent at once, and every set to be
 * checked. The second tells whether that is done.
 */
extern void publisher_demand(void);
extern bool publisher_met_demand(void);

#endif
