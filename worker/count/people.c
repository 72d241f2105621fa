/* Decides which counts are corrected at once and which are held, and sweeps up the held ones. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/base/settings.h"
#include "common/scoring/chunk.h"
#include "worker/count/day_pass.h"
#include "worker/count/people.h"
#include "worker/count/repeats.h"
#include "worker/count/user_cache.h"

/* The bytes of stored users and held counts that one commit may read. */
#define LOAD_BYTES MEGABYTE
#define LIVE_SWEEP_BYTES (4 * MEGABYTE)

/*
 * A step may read more after a pause, so that slow commits cannot starve the sweep. A backlog may
 * bring more counts for a day that has been swept, so sweeping then goes no faster than this.
 */
#define SWEEP_BYTES_A_SECOND (16 * MEGABYTE)
#define LONGEST_PAUSE_MS 5000

/* Releasing and storing any counts takes about as long as reading this many bytes of them. */
#define RELEASE_COST 16384

#define COUNTS_LISTED_AT_ONCE 100

#define TRIM_MS 1000

struct People
{
	Worker *worker;
	CombinationLimit *combinations;
	UserCache *cache;
	int64 next_trim_ms;

	uint64 sweep_steps;
	int64 swept_ms; /* when the last step ended, or the sweep began */
	bool holds_counts;
	bool has_demand;
	bool is_in_day; /* the sweep has yet to finish sweep_day */
	Window sweep_day;
	DayPass *pass;            /* NULL unless the sweep is in a day whose users do not all fit */
	int most_in_pass;         /* see day_pass_begin */
	TimestampTz sweep_before; /* it has finished the days from here on */
};

People *
people_create(Worker *worker, CombinationLimit *combinations)
{
	People *people = MemoryContextAlloc(TopMemoryContext, sizeof(People));

	*people = (People){.worker = worker,
	                   .combinations = combinations,
	                   .cache = user_cache_create(),
	                   .swept_ms = clock_ms(),
	                   .holds_counts = held_counts_latest(worker->board, DT_NOEND) != DT_NOBEGIN,
	                   .sweep_before = DT_NOEND};
	return people;
}

/* Returns false unless the users of all the counts' windows are in memory, or fit the budget. */
static bool
prepare_check(People *people, Period unit, TimestampTz start, UserLoad *load, RepeatCheck *check)
{
	const Board *board = people->worker->board;

	*check = (RepeatCheck){board};
	check->window_count = batch_windows(board, &(WindowCounts){unit, start}, check->windows);
	for (int i = 0; i < check->window_count; i++)
		if ((check->users[i] = user_cache_get(people->cache, board, check->windows[i], load)) ==
		    NULL)
			return false;

	/* Users are not remembered within the combinations that a full day has turned away. */
	check->context = combination_limit_full_day(people->combinations, check->windows[0].start);
	check->is_counted = check->context != NULL ? combination_is_admitted : NULL;
	return true;
}

/* The sightings are of no use afterwards, and must not reach the journal. */
static List *
correct(const RepeatCheck *check, WindowCounts *counts)
{
	List *corrections = repeats_correct(check, counts);

	counts->sightings = (Text){0};
	return corrections;
}

/* What stays in the batch is the ids, and a mark that the day has had events. */
static void
hold(People *people, WindowCounts *counts)
{
	const Board *board = people->worker->board;
	WindowCounts held = *counts;

	held.ids = (Text){0};
	held_counts_save(board, &held);
	if (!people->holds_counts)
		people->swept_ms = clock_ms();
	people->holds_counts = true;
	*counts = (WindowCounts){.unit = PERIOD_DAY,
	                         .start = window_at(board->zone, PERIOD_DAY, held.start).start,
	                         .recorded = held.recorded,
	                         .chunk = chunk_empty(),
	                         .ids = counts->ids};
}

/* The newest go first, so that late events don't use up the budget that live ones need. */
static int
compare_newest_first(const ListCell *first, const ListCell *second)
{
	const WindowCounts *a = lfirst(first);
	const WindowCounts *b = lfirst(second);

	return (a->start < b->start) - (a->start > b->start);
}

/* During a pass, its day's sets lack the users of any other counts. */
static bool
is_in_pass(const People *people, TimestampTz at)
{
	return people->pass != NULL && at >= people->sweep_day.start && at < people->sweep_day.end;
}

static void
correct_or_hold(People *people, Batch *batch, int64 budget)
{
	UserLoad load = {budget};
	List *corrections = NIL;
	ListCell *cell;

	list_sort(batch->windows, compare_newest_first);
	foreach (cell, batch->windows)
	{
		WindowCounts *counts = lfirst(cell);
		RepeatCheck check;

		if (counts->sightings.length == 0)
			continue;
		if (!is_in_pass(people, counts->start) &&
		    prepare_check(people, counts->unit, counts->start, &load, &check))
			corrections = list_concat(corrections, correct(&check, counts));
		else
			hold(people, counts);
	}
	batch->windows = list_concat(batch->windows, corrections);
}

/* Returns false if the budget has run out first. */
static bool
release(People *people, Batch *batch, const HeldCounts *held, UserLoad *load)
{
	RepeatCheck check;

	if (load->budget <= 0 || !prepare_check(people, held->unit, held->start, load, &check))
		return false;

	WindowCounts *counts = held_counts_take(people->worker->board, held);

	load->budget -=
		RELEASE_COST + counts->sightings.length + counts->chunk.length + counts->breakdown.length;
	batch->windows = list_concat(lappend(batch->windows, counts), correct(&check, counts));
	return true;
}

/* Returns whether the day has no held counts left. */
static bool
release_day(People *people, Batch *batch, UserLoad *load)
{
	const Board *board = people->worker->board;
	List *list;
	ListCell *cell;

	while ((list = held_counts_list(board, people->sweep_day, COUNTS_LISTED_AT_ONCE)) != NIL)
		foreach (cell, list)
			if (!release(people, batch, lfirst(cell), load))
				return false;
	return true;
}

/* Unless the day is finished, the sweep will come back to it. */
static void
leave_day(People *people, bool is_finished)
{
	people->is_in_day = false;
	if (is_finished)
	{
		people->sweep_before = people->sweep_day.start;
		people->most_in_pass = 0;
	}
	if (people->pass == NULL)
		return;
	user_cache_forget(people->cache, people->sweep_day);
	day_pass_free(people->pass);
	people->pass = NULL;
}

static void
continue_pass(People *people, Batch *batch, int64 budget)
{
	DayPass *pass = people->pass;
	UserLoad load = {budget, .resumes = true, .wanted = &pass->wanted};

	for (; pass->released < pass->count; pass->released++)
		if (!release(people, batch, &pass->counts[pass->released], &load))
			return;
	leave_day(people, pass->is_last);
}

/* Moves to the next earlier day with held counts. Returns false if that ends the sweep. */
static bool
begin_day(People *people)
{
	const Board *board = people->worker->board;
	TimestampTz latest = held_counts_latest(board, people->sweep_before);

	people->is_in_day = latest != DT_NOBEGIN;
	if (people->is_in_day)
	{
		people->sweep_day = window_at(board->zone, PERIOD_DAY, latest);
		people->pass = day_pass_begin(people->worker, people->sweep_day, people->most_in_pass);
	}
	else
	{
		people->sweep_before = DT_NOEND;
		people->holds_counts = held_counts_latest(board, DT_NOEND) != DT_NOBEGIN;
		people->has_demand = false;
	}
	return people->is_in_day;
}

/* What a step loads stays in memory until its commit, and is a few times what it reads. */
static int64
sweep_budget(const People *people, PeoplePace pace)
{
	int64 pause_ms = Min(clock_ms() - people->swept_ms, LONGEST_PAUSE_MS);
	int64 bytes = SWEEP_BYTES_A_SECOND * pause_ms / 1000;

	if (pace == PEOPLE_LIVE)
		bytes = Max(bytes, LIVE_SWEEP_BYTES);
	return ranking_memory_limit > 0 ? Min(bytes, ranking_memory_limit * MEGABYTE / 16) : bytes;
}

/* Stops at a day that needs passes, and returns true. */
static bool
release_whole_days(People *people, Batch *batch, int64 budget)
{
	UserLoad load = {budget, .resumes = true};

	while ((people->is_in_day || begin_day(people)) && people->pass == NULL &&
	       release_day(people, batch, &load))
		leave_day(people, true);
	if (people->pass != NULL)
		user_cache_forget(people->cache, people->sweep_day);
	return people->pass != NULL;
}

/*
 * Returns whether the batch must go past the journal. A step ends when a pass begins or ends, so
 * that all the day's users have been stored before they are loaded again.
 */
static bool
sweep(People *people, Batch *batch, int64 budget)
{
	int unswept = list_length(batch->windows);
	bool began_pass = false;

	if (people->pass != NULL)
		continue_pass(people, batch, budget);
	else
		began_pass = release_whole_days(people, batch, budget);
	people->sweep_steps++;
	people->swept_ms = clock_ms();
	return began_pass || list_length(batch->windows) > unswept;
}

bool
people_count(People *people, Batch *batch, PeoplePace pace)
{
	correct_or_hold(people, batch, pace == PEOPLE_STOPPED ? 0 : LOAD_BYTES);

	bool must_apply = people->holds_counts && pace != PEOPLE_STOPPED &&
	                  sweep(people, batch, sweep_budget(people, pace));

	return must_apply || user_cache_is_full(people->cache);
}

bool
people_hold_counts(const People *people)
{
	return people->holds_counts;
}

uint64
people_progress(const People *people)
{
	return people->sweep_steps;
}

/* A sweep that begins now will pass every count that is held now, however many more come. */
void
people_demand(People *people)
{
	people->has_demand = people->holds_counts;
	leave_day(people, false);
	people->sweep_before = DT_NOEND;
}

bool
people_met_demand(const People *people)
{
	return !people->has_demand;
}

/* The sweep will begin its day again with less each time, so that it can't go round for ever. */
static void
shrink_sweep(People *people)
{
	if (people->pass != NULL && people->pass->count == 1)
		return;
	people->most_in_pass = people->pass != NULL ? people->pass->count / 2 : MAX_PASS_COUNTS;
	leave_day(people, false);
}

void
people_trim(People *people, bool memory_is_short)
{
	if (clock_ms() < people->next_trim_ms && !memory_is_short && !user_cache_is_full(people->cache))
		return;

	if (memory_is_short && people->is_in_day)
		shrink_sweep(people);
	user_cache_trim(people->cache, people->is_in_day ? people->sweep_day.start : DT_NOEND,
	                memory_is_short);
	people->next_trim_ms = clock_ms() + TRIM_MS;
}
