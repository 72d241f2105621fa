/*
 * ranking.rank_history, which ranks some items in each window of a range.
 *
 * Neighbouring windows are made from mostly the same totals, so several are scored at once. A rank
 * is only a count of the better scores, so nothing is sorted but the items asked about.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/scoring/formula.h"
#include "common/storage/boards.h"
#include "common/storage/segments.h"
#include "extension/overflow.h"
#include "extension/read/arguments.h"
#include "extension/read/committed.h"
#include "extension/read/readable.h"
#include "extension/read/shown.h"

#define MAX_WINDOWS_AT_ONCE 32
#define CELLS_AT_ONCE (4 * 1024 * 1024)

/* Without since, this many days are read, unless the period is shorter than a day. */
#define DEFAULT_DAYS 30

enum
{
	ARGUMENT_BOARD,
	ARGUMENT_ITEMS,
	ARGUMENT_PERIOD,
	ARGUMENT_SINCE,
	ARGUMENT_UNTIL,
	ARGUMENT_SEGMENT
};

typedef struct RankHistory
{
	ReturnSetInfo *result;
	Shown shown;
	int count;
	Entry *entries; /* one for each item asked about, in the window in hand */
	Entry **ranked; /* those of them that are ranked, from the best down */
	int ranked_count;
} RankHistory;

static int
best_first(const void *first, const void *second)
{
	double a = (*(Entry *const *) first)->score;
	double b = (*(Entry *const *) second)->score;

	return (a < b) - (a > b);
}

static void
score_items(RankHistory *history, const ItemTable *names, const Column *column)
{
	history->ranked_count = 0;
	for (Entry *entry = history->entries; entry < history->entries + history->count; entry++)
	{
		Text item = entry->item;

		entry->rank = 0;
		if (item.data != NULL && is_shown(&history->shown, item) &&
		    column_ranks(column, items_find(names, item, 0, item_hash(item)), &entry->score))
			history->ranked[history->ranked_count++] = entry;
	}
	qsort(history->ranked, history->ranked_count, sizeof(Entry *), best_first);
}

/* Returns the best of the ranked entries that a score beats. It must beat the last. */
static Entry *
first_beaten(const RankHistory *history, double score)
{
	int low = 0;

	for (int high = history->ranked_count - 1; low < high;)
	{
		int middle = (low + high) / 2;

		if (history->ranked[middle]->score < score)
			high = middle;
		else
			low = middle + 1;
	}
	return history->ranked[low];
}

/* Each score is counted at the first entry that it beats, and a running sum then gives the ranks.
 */
static void
rank_items(RankHistory *history, const ItemTable *names, const Column *column)
{
	score_items(history, names, column);
	if (history->ranked_count == 0)
		return;

	double least = history->ranked[history->ranked_count - 1]->score;
	double score;

	for (uint32 item = 0; item < names->count; item++)
		if (column_ranks(column, item, &score) && score > least &&
		    is_shown(&history->shown, items_text(names, item)))
			first_beaten(history, score)->rank++;
	for (int i = 0; i < history->ranked_count; i++)
		history->ranked[i]->rank += i > 0 ? history->ranked[i - 1]->rank : 1;
}

static void
return_window(const RankHistory *history, Window window)
{
	for (const Entry *entry = history->entries; entry < history->entries + history->count; entry++)
	{
		Datum values[] = {TimestampTzGetDatum(window.start),
		                  entry->item.data != NULL ? text_to_datum(entry->item) : 0,
		                  Int64GetDatum(entry->rank), Float8GetDatum(entry->score)};
		bool nulls[] = {false, entry->item.data == NULL, entry->rank == 0, entry->rank == 0};

		tuplestore_putvalues(history->result->setResult, history->result->setDesc, values, nulls);
	}
}

/* Returns how many cells each of the windows took. */
static uint32
return_windows(RankHistory *history, const RankingId *rankings, int count, const Grouping *grouping)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "ranking history", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Columns sums = columns_compute(rankings, count, grouping);
	uint32 cells = sums.names->count;

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		rank_items(history, sums.names, &sums.columns[i]);
		return_window(history, rankings[i].window);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return cells;
}

/* The number of windows taken at once grows by steps, as far as the last ones' size allows. */
static void
return_range(RankHistory *history, RankingId next, TimestampTz end)
{
	const Grouping *grouping = grouping_load(next.list);
	RankingId rankings[MAX_WINDOWS_AT_ONCE];

	for (int wanted = 2; next.window.start < end;)
	{
		int count = 0;

		for (; count < wanted && next.window.start < end; count++)
		{
			rankings[count] = next;
			next.window = window_after(next.list->board->zone, next.window);
		}

		uint32 cells = return_windows(history, rankings, count, grouping);

		wanted = Min(Min(4 * wanted, MAX_WINDOWS_AT_ONCE), (int) (CELLS_AT_ONCE / (cells + 1)) + 1);
	}
}

/* Returns the first window that can be read. One on the date given as since must be. */
static RankingId
first_window(FunctionCallInfo fcinfo, const RankingList *list, Period period, Window until)
{
	const Zone *zone = list->board->zone;
	int days = period_unit(period) == PERIOD_DAY ? DEFAULT_DAYS : 1;
	Window since = date_argument(fcinfo, ARGUMENT_SINCE, zone,
	                             window_of_date(zone, window_date(zone, until) - days + 1));
	RankingId first = ranking_at(list, period, since.start).id;
	TimestampTz end = PG_ARGISNULL(ARGUMENT_SINCE) ? until.end : since.end;

	check_date_order(since, until);
	while (first.window.end < end && !is_retained(first))
		first.window = window_after(zone, first.window);
	check_retained(first);
	return first;
}

PG_FUNCTION_INFO_V1(ranking_rank_history);

Datum
ranking_rank_history(PG_FUNCTION_ARGS)
{
	const RankingList *list = list_argument(fcinfo);
	const Zone *zone = list->board->zone;
	TimestampTz now = clock_now();
	Period period = period_argument(fcinfo, ARGUMENT_PERIOD, list);
	Window until = date_argument(fcinfo, ARGUMENT_UNTIL, zone, window_at(zone, PERIOD_DAY, now));
	Ranking first = {first_window(fcinfo, list, period, until),
	                 segment_argument(fcinfo, ARGUMENT_SEGMENT)};
	RankHistory history = {(ReturnSetInfo *) fcinfo->resultinfo};

	warn_of_overflow(list, formula_reaches_from(first.id), until.end);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (PG_ARGISNULL(ARGUMENT_ITEMS))
		return (Datum) 0;

	Text *items = texts_from_array(PG_GETARG_DATUM(ARGUMENT_ITEMS), &history.count);

	history.entries = palloc(history.count * sizeof(Entry));
	history.ranked = palloc(history.count * sizeof(Entry *));
	for (int i = 0; i < history.count; i++)
		history.entries[i] = (Entry){.item = items[i]};

	QueryScope scope = committed_begin();

	history.shown = shown_load(&first);
	return_range(&history, first.id, Min(until.end, now + 1));
	committed_end(scope);
	return (Datum) 0;
}
