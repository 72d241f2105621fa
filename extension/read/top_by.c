/* The C half of ranking.top_by, which ranks by a list that is not stored. */
#include "postgres.h"

#include "common/base/clock.h"
#include "common/storage/boards.h"
#include "common/storage/lists.h"
#include "extension/overflow.h"
#include "extension/read/arguments.h"
#include "extension/read/committed.h"
#include "extension/read/readable.h"
#include "extension/read/readers.h"
#include "extension/read/shown.h"

enum
{
	ARGUMENT_BOARD,
	ARGUMENT_SETTINGS,
	ARGUMENT_PERIOD,
	ARGUMENT_N,
	ARGUMENT_SKIP,
	ARGUMENT_SINCE,
	ARGUMENT_UNTIL,
	ARGUMENT_AT,
	ARGUMENT_SEGMENT
};

/* A range of dates is a rolling period of so many days, read on the last of them. */
static Ranking
dates_argument(FunctionCallInfo fcinfo, const RankingList *list)
{
	const Board *board = list->board;
	Window today = window_at(board->zone, PERIOD_DAY, clock_now());
	Window since = date_argument(fcinfo, ARGUMENT_SINCE, board->zone, today);
	Window until = date_argument(fcinfo, ARGUMENT_UNTIL, board->zone, today);
	int days = 1;

	check_date_order(since, until);
	check_retained((RankingId){board_own_list(board), since});

	/*
	 * Events can count in tomorrow, but in no later day. So later days are left out, unless the
	 * score depends on where the range ends.
	 */
	Window tomorrow = window_after(board->zone, today);

	if (until.start > tomorrow.start && (list->half_life > 0 || list->rising > 0))
		check_period(list, PERIOD_ROLLING(PERIOD_DAY, window_date(board->zone, until) -
		                                                  window_date(board->zone, since) + 1));
	else if (until.start > tomorrow.start)
		until = since.start > tomorrow.start ? since : tomorrow;
	for (; since.start < until.start; since = window_after(board->zone, since))
		days++;

	Ranking ranking = ranking_at(list, PERIOD_ROLLING(PERIOD_DAY, days), until.start);

	if (list->rising > 0)
	{
		check_period(list, ranking.id.window.period);
		check_retained(ranking.id);
	}
	warn_of_overflow_in(ranking.id);
	return ranking;
}

static RankingAnswer
page_of(Standings standings, int skip, int count)
{
	RankingAnswer answer = {.size = standings.count};

	standings_sort(&standings, (int64) skip + count);
	answer_allocate(&answer, standings.count);
	for (int64 i = 0; i < standings.count; i++)
	{
		answer.entries[i] = (Entry){1, 1, standings.rows[i].score, standings.rows[i].item};
		if (i > 0)
			entry_follow(&answer.entries[i], &answer.entries[i - 1]);
	}
	answer.entries += Min(skip, answer.count);
	answer.count -= Min(skip, answer.count);
	return answer;
}

PG_FUNCTION_INFO_V1(ranking_top_by);

Datum
ranking_top_by(PG_FUNCTION_ARGS)
{
	const RankingList *named = list_argument(fcinfo);
	int n = count_argument(fcinfo, ARGUMENT_N, "n");
	int skip = count_argument(fcinfo, ARGUMENT_SKIP, "skip");
	QueryScope scope = committed_begin();
	RankingList *given = list_from_row(named->board, PG_GETARG_DATUM(ARGUMENT_SETTINGS));

	/* Nothing keeps its periods live, so each is checked when it is read. */
	given->periods = NIL;

	const RankingList *list = list_for_audience(given, named->named_audience);
	Ranking ranking = PG_ARGISNULL(ARGUMENT_SINCE)
	                      ? window_argument(fcinfo, list, ARGUMENT_PERIOD, ARGUMENT_AT)
	                      : dates_argument(fcinfo, list);

	ranking.segment = segment_argument(fcinfo, ARGUMENT_SEGMENT);

	Standings standings = shown_standings(&ranking);

	committed_end(scope);
	return return_entries(fcinfo, page_of(standings, skip, n));
}
