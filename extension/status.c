/* Judges a board's health for ranking.status. */
#include "postgres.h"

#include "access/xlog.h"
#include "funcapi.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"

#include "common/base/clock.h"
#include "common/storage/shared.h"
#include "extension/changes.h"
#include "extension/result.h"

/* The worker's loop normally reports ten times a second. */
#define SILENT_MS 10000

/* This is far longer than the few seconds for which a backlog is gathered into one batch. */
#define STALLED_MS 30000

/* Kafka is asked every two seconds, and its answer may then wait for a slow commit. */
#define LAG_LIFETIME_MS 15000

/* The part of a wait event that gives its class. */
#define WAIT_CLASS_MASK 0xFF000000

#define NO_WORKER                                                                                  \
	"no worker has started yet: if this lasts, raise max_worker_processes and restart the server"
#define SILENT "the worker has not reported for ten seconds: "
#define STALLED " for 30 seconds: see the server log, or call ranking.rebuild for a new worker"

static const char *const stall_messages[WORK_KINDS] = {
	[WORK_KAFKA] = "records are waiting in Kafka, and none has been counted" STALLED,
	[WORK_INBOX] = "recorded events are waiting, and none has been counted" STALLED,
	[WORK_ITEMS] = "changes to ranking.items are waiting, and none has been applied" STALLED,
	[WORK_TABLES] = "rows of a table are waiting, and none has been counted" STALLED,
	[WORK_REDIS] = "scores are waiting for Redis, and have come no nearer to being written" STALLED,
};

/* The result of ranking._health. */
typedef struct Health
{
	const char *state;
	const char *trouble;
	pid_t pid;
	int64 memory_bytes;
	bool publishes;
	bool knows_lag;
} Health;

static const char *
explain_silence(pid_t pid)
{
	if (pid == 0)
		return "the board has had no worker for ten seconds: see the server log";

	const volatile PGPROC *process = BackendPidGetProc(pid);
	uint32 event = process != NULL ? process->wait_event_info : 0;

	if (event == WAIT_EVENT_SYNC_REP)
		return SILENT "its commit is waiting for a synchronous standby";
	if ((event & WAIT_CLASS_MASK) == PG_WAIT_LOCK)
		return psprintf(SILENT "it is waiting for a lock, which pg_blocking_pids(%d) holds",
		                (int) pid);
	return SILENT "look in pg_stat_activity for what it waits on";
}

static const char *
explain_stall(const Activity *activity)
{
	for (int kind = 0; kind < WORK_KINDS; kind++)
		if (activity->stalled_ms[kind] > STALLED_MS)
			return stall_messages[kind];
	return NULL;
}

/*
 * The watchdog. It runs in the backend that asks, so it works however the worker is stuck. A silent
 * worker's lesser troubles may be out of date, and a stall is named only if no trouble explains it.
 */
static Health
judge(BoardSlot *slot)
{
	Trouble kind;
	const char *reported = slot_trouble(slot, &kind);

	SpinLockAcquire(&slot->mutex);

	Health health = {.pid = slot->pid, .memory_bytes = slot->memory_bytes};
	Activity activity = slot->activity;

	SpinLockRelease(&slot->mutex);

	int64 now_ms = clock_ms();
	const char *stall = explain_stall(&activity);

	if (reported != NULL && kind <= LAST_ERROR_TROUBLE)
		health.state = "error";
	else if (now_ms - activity.reported_ms > SILENT_MS)
		health.trouble = explain_silence(health.pid);
	else if (reported == NULL || kind > LAST_BLOCKING_TROUBLE)
		health.trouble = stall;

	if (health.trouble == NULL)
		health.trouble = reported;
	if (health.state == NULL)
		health.state = health.trouble != NULL ? "degraded" : "running";
	health.publishes = pg_atomic_read_u64(&slot->generation) != 0;
	health.knows_lag = activity.lag_seen_ms != 0 && now_ms - activity.lag_seen_ms < LAG_LIFETIME_MS;
	return health;
}

static Health
health_of(int32 board_id, bool active)
{
	if (!shared_is_installed())
		return (Health){"error", NOT_PRELOADED ": add it there and restart the server"};
	if (RecoveryInProgress())
		return (Health){"paused", "this server is a standby: the worker runs on the primary"};
	if (!active)
		return (Health){"paused"};

	BoardSlot *slot = slot_find(board_id);

	/* A board that this transaction has created or resumed gets its slot at the commit. */
	if (slot == NULL)
		return changes_pending(board_id) ? (Health){"running"} : (Health){"error", NO_WORKER};
	return judge(slot);
}

PG_FUNCTION_INFO_V1(ranking_health);
Datum
ranking_health(PG_FUNCTION_ARGS)
{
	Health health = health_of(PG_GETARG_INT32(0), PG_GETARG_BOOL(1));
	Datum values[] = {CStringGetTextDatum(health.state),
	                  CStringGetTextDatum(health.trouble ? health.trouble : ""),
	                  Int32GetDatum(health.pid),
	                  Int64GetDatum(health.memory_bytes),
	                  BoolGetDatum(health.publishes),
	                  BoolGetDatum(health.knows_lag)};
	bool nulls[] = {false, health.trouble == NULL, health.pid == 0, health.pid == 0, false, false};

	return result_row(fcinfo, values, nulls);
}
