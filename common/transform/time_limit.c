/*
 * Setting a timer for each call would cost more than most transforms do. So one timer ticks for a
 * whole run of calls, and counts the ticks that fall in the same call.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/base/settings.h"
#include "common/transform/time_limit.h"

#define TICK_MS 25
#define WAIT_CLASS_MASK 0xFF000000U

/* The timer's signal handler shares this with the rest of the process. */
static volatile struct
{
	bool is_started;
	sig_atomic_t ticks;
	sig_atomic_t running_ticks; /* these two are of the present call */
	sig_atomic_t locked_ticks;
	sig_atomic_t overrun;
} limit;

static void
cancel_if_overrun(void)
{
	if (limit.overrun != OVERRUN_NONE)
		QueryCancelPending = InterruptPending = true;
}

static void
tick(void)
{
	bool is_locked = (MyProc->wait_event_info & WAIT_CLASS_MASK) == PG_WAIT_LOCK;
	int64 ticks = is_locked ? limit.locked_ticks++ : limit.running_ticks++;

	limit.ticks++;
	if (limit.overrun == OVERRUN_NONE && ticks * TICK_MS >= ranking_transform_timeout)
		limit.overrun = is_locked ? OVERRUN_LOCKED : OVERRUN_RUNNING;
	cancel_if_overrun();
}

/*
 * A function can catch a cancel only by rolling back a subtransaction. It is then cancelled again
 * at once, before it can begin another.
 */
static void
cancel_again(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *unused)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		cancel_if_overrun();
}

static TimeoutId
timer(void)
{
	static TimeoutId id = MAX_TIMEOUTS;

	if (id == MAX_TIMEOUTS)
	{
		RegisterSubXactCallback(cancel_again, NULL);
		id = RegisterTimeout(USER_TIMEOUT, tick);
	}
	return id;
}

void
time_limit_start(void)
{
	TimeoutId id = timer();

	Assert(!limit.is_started);
	limit.is_started = true;
	limit.ticks = 0;
	time_limit_renew();
	enable_timeout_every(id, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TICK_MS), TICK_MS);
}

Overrun
time_limit_stop(void)
{
	if (!limit.is_started)
		return OVERRUN_NONE;
	disable_timeout(timer(), false);

	Overrun overrun = limit.overrun;

	if (overrun != OVERRUN_NONE)
		QueryCancelPending = false;
	limit.overrun = OVERRUN_NONE;
	limit.is_started = false;
	return overrun;
}

void
time_limit_renew(void)
{
	limit.running_ticks = limit.locked_ticks = 0;
}

bool
time_limit_is_started(void)
{
	return limit.is_started;
}

int64
time_limit_elapsed_ms(void)
{
	return (int64) limit.ticks * TICK_MS;
}
