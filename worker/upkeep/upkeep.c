/* Paces the worker's upkeep. */
#include "postgres.h"

#include "common/storage/window_users.h"
#include "worker/upkeep/compaction.h"
#include "worker/upkeep/history.h"
#include "worker/upkeep/upkeep.h"

#define FORGET_MS 1000
#define FORGET_USERS_MS 60000
#define MERGE_MS 10000
#define MAX_LEADERS_REST_MS 3000

struct Upkeep
{
	Worker *worker;
	IdLog *ids;
	Scoreboard *scoreboard;
	Compactor *compactor;
	HistoryWriter *history;
	int64 next_forget_ms;
	int64 next_forget_users_ms;
	int64 next_merge_ms;
	int64 next_leaders_ms;
	int64 leaders_spent_ms; /* on the present pass over the leaders */
	int next_leaders_term;
};

Upkeep *
upkeep_create(Worker *worker, IdLog *ids, Scoreboard *scoreboard)
{
	Upkeep *upkeep = palloc(sizeof(Upkeep));

	*upkeep = (Upkeep){.worker = worker,
	                   .ids = ids,
	                   .scoreboard = scoreboard,
	                   .compactor = compactor_create(worker),
	                   .history = history_writer_create(worker)};
	return upkeep;
}

void
upkeep_note_turn(Upkeep *upkeep)
{
	history_writer_note_turn(upkeep->history);
	upkeep->next_forget_users_ms = 0;
}

void
upkeep_note_chunks(Upkeep *upkeep, int64 bytes)
{
	compactor_note_append(upkeep->compactor, bytes);
}

/* A copy of an event may be among the messages that wait, so retention is reckoned from those. */
static TimestampTz
id_horizon(const Upkeep *upkeep, UpkeepState state)
{
	return timestamp_minus(Min(state.read_until, clock_now()),
	                       &upkeep->worker->board->id_retention);
}

UpkeepJob
upkeep_next_job(const Upkeep *upkeep, UpkeepState state)
{
	int64 now = clock_ms();

	if (now >= upkeep->next_forget_ms && id_log_must_forget(upkeep->ids, id_horizon(upkeep, state)))
		return UPKEEP_FORGET_IDS;
	if (now >= upkeep->next_leaders_ms && scoreboard_leaders_are_stale(upkeep->scoreboard))
		return UPKEEP_CHOOSE_LEADERS;
	if (state.has_backlog || scoreboard_is_loading(upkeep->scoreboard))
		return UPKEEP_COMPACT;
	if (history_writer_is_due(upkeep->history) && !state.is_replaying)
		return UPKEEP_WRITE_HISTORY;
	if (now >= upkeep->next_forget_users_ms && !state.is_replaying)
		return UPKEEP_FORGET_USERS;
	if (now >= upkeep->next_merge_ms && id_log_may_merge(upkeep->ids) && !state.sync_is_waiting)
		return UPKEEP_MERGE_IDS;
	return UPKEEP_COMPACT;
}

/*
 * A pass gets half of the worker's time while it lasts. The rest that follows brings that down to
 * about a tenth.
 */
static void
choose_leaders(Upkeep *upkeep)
{
	int64 started = clock_ms();
	bool is_done = scoreboard_choose_some_leaders(upkeep->scoreboard, &upkeep->next_leaders_term);
	int64 rest = clock_ms() - started + 1;

	upkeep->leaders_spent_ms += rest;
	if (is_done)
	{
		rest = Min(10 * upkeep->leaders_spent_ms, MAX_LEADERS_REST_MS);
		upkeep->leaders_spent_ms = 0;
	}
	upkeep->next_leaders_ms = clock_ms() + rest;
}

static void
forget_ids(Upkeep *upkeep, TimestampTz horizon)
{
	transaction_begin(upkeep->worker);

	bool more =
		id_log_forget_some(upkeep->ids, horizon) && id_log_must_forget(upkeep->ids, horizon);

	transaction_commit_async(upkeep->worker);
	upkeep->next_forget_ms = more ? 0 : clock_ms() + FORGET_MS;
}

static void
forget_users(Upkeep *upkeep, TimestampTz horizon)
{
	transaction_begin(upkeep->worker);

	bool more = window_users_forget_some(upkeep->worker->board, horizon);

	transaction_commit_async(upkeep->worker);
	upkeep->next_forget_users_ms = more ? 0 : clock_ms() + FORGET_USERS_MS;
}

static void
merge_ids(Upkeep *upkeep)
{
	transaction_begin(upkeep->worker);

	bool more = id_log_merge_some(upkeep->ids);

	transaction_commit_async(upkeep->worker);
	upkeep->next_merge_ms = more ? 0 : clock_ms() + MERGE_MS;
}

bool
upkeep_run(Upkeep *upkeep, UpkeepJob job, UpkeepState state)
{
	switch (job)
	{
		case UPKEEP_FORGET_IDS:
			forget_ids(upkeep, id_horizon(upkeep, state));
			break;
		case UPKEEP_FORGET_USERS:
			forget_users(upkeep, id_horizon(upkeep, state));
			break;
		case UPKEEP_CHOOSE_LEADERS:
			choose_leaders(upkeep);
			break;
		case UPKEEP_WRITE_HISTORY:
			history_writer_step(upkeep->history);
			break;
		case UPKEEP_MERGE_IDS:
			merge_ids(upkeep);
			break;
		case UPKEEP_COMPACT:
			/* The scoreboard loads from a list of chunks, so none may be deleted meanwhile. */
			return !scoreboard_is_loading(upkeep->scoreboard) &&
			       compactor_step(upkeep->compactor, state.applied_sequence,
			                      state.has_backlog || state.sync_is_waiting);
	}
	return true;
}
