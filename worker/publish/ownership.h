/* Which keys are this board's. PostgreSQL keeps the record, since a stamp can be evicted. */
#ifndef RANKING_OWNERSHIP_H
#define RANKING_OWNERSHIP_H

#include "common/redis/set_scripts.h"

/* Once, in a transaction. */
extern void ownership_load(void);

extern bool ownership_has(const char *set);
extern Right ownership_right(const char *set);
extern void ownership_record(const char *set);

/* Keeps the board out of Redis until rebuild is called, even across restarts. */
extern void ownership_yield(const char *reason);
extern bool ownership_has_yielded(void);

/* Whether rebuild asked for a take-over, which ends once every set has been replaced. */
extern bool ownership_takes_over(void);
extern void ownership_end_take_over(void);

/* Sweeping deletes every recorded set that has not been kept since the last sweep. */
extern void ownership_keep(const char *set);
extern void ownership_sweep(RedisClient *client);

/* Writes what has changed, if anything, in a transaction of its own. */
extern void ownership_save(void);

#endif
