/* Cancels a call of a transform that runs for longer than ranking.transform_timeout. */
#ifndef RANKING_TRANSFORM_TIME_LIMIT_H
#define RANKING_TRANSFORM_TIME_LIMIT_H

typedef enum Overrun
{
	OVERRUN_NONE,
	OVERRUN_RUNNING, /* the call has used up its time */
	OVERRUN_LOCKED   /* it has waited that long for a lock, which is no fault of its message */
} Overrun;

/* These come in pairs, which don't nest. Stopping withdraws any cancel, and gives its cause. */
extern void time_limit_start(void);
extern Overrun time_limit_stop(void);
extern bool time_limit_is_started(void);

/* Gives the next call the whole time again. It makes no system call. */
extern void time_limit_renew(void);

/* Roughly how long ago the limit was started. It makes no system call either. */
extern int64 time_limit_elapsed_ms(void);

#endif
