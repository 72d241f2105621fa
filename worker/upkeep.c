/* Paces the worker's upkeep. */
#include "postgres.h"

#include "worker/commit.h"
#include "worker/ids.h"
#include "worker/ingest.h"
#include "worker/pipeline.h"
#include "worker/publish/scoreboard.h"
#include "worker/sync.h"
#include "worker/upkeep.h"
#include "worker/upkeep/compaction.h"
#include "worker/upkeep/history.h"
#include "worker/worker.h"

#define FORGET_MS 1000
#define POLL_MS 1000
#define MAX_LEADERS_REST_MS 3000

static Compactor *compactor;
static HistoryWriter *history;
static int64 next_forget_ms;
static int64 next_leaders_ms;
static int64 next_poll_ms;

void
upkeep_start(Worker *worker)
{
	compactor = compactor_create(worker);
	history = history_writer_create(worker);
}

void
upkeep_note_turn(void)
{
	history_writer_note_turn(history);
}

void
upkeep_note_append(int64 bytes)
{
	compactor_note_append(compactor, bytes);
}

static void
keep_history(void)
{
	if (ingest_pending() > 0)
		commit_batch();
	history_writer_step(history);
}

/* In about a tenth of the worker's time. */
static void
choose_leaders(void)
{
	int64 started = clock_ms();

	scoreboard_choose_leaders(MyScoreboard);
	next_leaders_ms = clock_ms() + Min(10 * (clock_ms() - started + 1), MAX_LEADERS_REST_MS);
}

static void
forget_ids(void)
{
	transaction_begin(MyWorker);

	bool more = ids_forget_some();

	transaction_commit_async(MyWorker);
	next_forget_ms = more ? 0 : clock_ms() + FORGET_MS;
}

/* Nothing wakes us for a prepared transaction's rows, or when the extension is dropped. */
bool
upkeep_poll(void)
{
	if (clock_ms() < next_poll_ms)
		return false;
	commit_mark_rows();
	next_poll_ms = clock_ms() + POLL_MS;
	return true;
}

bool
upkeep_step(bool backlog)
{
	int64 now = clock_ms();

	if (now >= next_forget_ms && ids_are_due())
		forget_ids();
	else if (now >= next_leaders_ms && scoreboard_leaders_are_stale(MyScoreboard))
		choose_leaders();
	else if (!sync_is_waiting() && upkeep_poll())
		return true;
	else if (scoreboard_is_loading(MyScoreboard))
		return false;
	else if (history_writer_is_due(history) && !backlog && !commit_is_replaying())
		keep_history();
	else
		return compactor_step(compactor, commit_sequence(), backlog || sync_is_waiting());
	return true;
}
