/* Compares what is being read with a board's overflow days. */
#include "postgres.h"

#include "access/xact.h"

#include "common/scoring/formula.h"
#include "extension/overflow.h"

/* A reader may be called for each of a million rows. */
static bool
has_just_warned(const Board *board, TimestampTz day)
{
	static int64 last[3];
	int64 warning[] = {GetCurrentStatementStartTimestamp(), board->id, day};
	bool same = memcmp(last, warning, sizeof(last)) == 0;

	memcpy(last, warning, sizeof(last));
	return same;
}

void
warn_of_overflow(const RankingList *list, TimestampTz from, TimestampTz until)
{
	const Board *board = list->board;

	for (int i = board->overflow_day_count - 1; i >= 0 && list->audience != NULL; i--)
	{
		TimestampTz day = board->overflow_days[i];
		struct pg_tm tm;

		if (day >= until)
			continue;
		if (window_at(board->zone, PERIOD_DAY, day).end <= from || has_just_warned(board, day))
			return;
		local_time(board->zone, day, &tm);
		ereport(WARNING, errcode(ERRCODE_WARNING),
		        errmsg("the audiences of board \"%s\" lack some events of %04d-%02d-%02d",
		               board->name, tm.tm_year, tm.tm_mon, tm.tm_mday),
		        errdetail("That day had too many combinations of attribute values."),
		        errhint("Drop the attribute with the most values, and then call ranking.replay."));
		return;
	}
}

void
warn_of_overflow_in(RankingId ranking)
{
	if (ranking.list->audience != NULL && ranking.list->board->overflow_day_count > 0)
		warn_of_overflow(ranking.list, formula_reaches_from(ranking), ranking.window.end);
}
