/* The worker's side of ranking.sync. */
#ifndef RANKING_SYNC_H
#define RANKING_SYNC_H

/* Outside any transaction: takes the waiting calls a step further. Returns whether it did. */
extern bool sync_step(void);

/* Whether a call is waiting, so that nothing should be put off. */
extern bool sync_is_waiting(void);

/* Answers any waiting call with an error, for as long as the board can't count. */
extern void sync_refuse(const char *why);

#endif
