/* Refuses to read a ranking whose totals may be incomplete. */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/base/clock.h"
#include "common/scoring/formula.h"
#include "extension/read/readable.h"

static const char *
retention_setting(Period unit)
{
	return unit == PERIOD_DAY ? "retention" : "hourly_retention";
}

static bool
has_live_minutes(const Board *board)
{
	ListCell *list;
	ListCell *period;

	foreach (list, board->lists)
		foreach (period, ((const RankingList *) lfirst(list))->periods)
			if (period_unit(lfirst_int(period)) == PERIOD_5M)
				return true;
	return false;
}

/* Compares nominal lengths, so that the answer does not depend on the date. */
static bool
fits_retention(const RankingList *list, Period period)
{
	const Board *board = list->board;
	const Interval *kept =
		period_unit(period) == PERIOD_DAY ? &board->retention : &board->hourly_retention;
	int64 length = period_steps(period) * unit_length(period_unit(period));
	int64 days_apart = (length + USECS_PER_DAY - 1) / USECS_PER_DAY;
	Interval span = {.time = length, .day = (int32) (list->rising * days_apart)};

	/* The comparison gives a year 360 days. */
	span.day -= kept->month / MONTHS_PER_YEAR * 5;
	return DatumGetBool(
		DirectFunctionCall2(interval_le, IntervalPGetDatum(&span), IntervalPGetDatum(kept)));
}

void
check_period(const RankingList *list, Period period)
{
	const Board *board = list->board;
	Period unit = period_unit(period);

	if (list_is_live(list, period))
		return;
	if (list->rising > 0 && (!period_rolls(period) || unit == PERIOD_5M))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("rising does not work with period \"%s\"", period_name(period)),
		        errhint("Give a number of hours or days, such as 3h or 7d."));
	if (unit == PERIOD_5M && !has_live_minutes(board))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("board \"%s\" keeps no five-minute totals", board->name),
		        errhint("Add a period such as 60m to the periods of the board or of a list."));
	if ((list->rising > 0 || (!period_is_usual(period) && unit != PERIOD_5M)) &&
	    !fits_retention(list, period))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("period \"%s\"%s reaches beyond the %s of board \"%s\"", period_name(period),
		               list->rising > 0 ? " with its earlier windows" : "", retention_setting(unit),
		               board->name),
		        errhint("Choose a shorter span, or raise %s with ranking.alter_board.",
		                retention_setting(unit)));
}

/* A reader may compare a window with the one before it, so that one's totals are needed too. */
static TimestampTz
needs_totals_from(RankingId ranking)
{
	return formula_reaches_from(ranking_id_before(ranking));
}

/* Hours and days are kept for longer than retention, so that the usual periods stay whole. */
bool
is_retained(RankingId ranking)
{
	const Board *board = ranking.list->board;
	Period period = ranking.window.period;
	Period unit = period_unit(period);
	TimestampTz oldest = board_retains_from(board, unit, clock_now());

	if (ranking.window.end <= oldest)
		return false;
	return (period_is_usual(period) && ranking.list->rising == 0) ||
	       needs_totals_from(ranking) >= formula_needed_from(board->zone, unit, oldest);
}

void
check_retained(RankingId ranking)
{
	const Board *board = ranking.list->board;
	Period unit = period_unit(ranking.window.period);

	if (is_retained(ranking))
		return;

	TimestampTz oldest = board_retains_from(board, unit, clock_now());
	const char *need = ranking.window.end <= oldest
	                       ? ""
	                       : psprintf(", but that window needs totals from %s",
	                                  timestamptz_to_str(needs_totals_from(ranking)));

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("that %s window is outside the retention of board \"%s\"",
	               period_name(ranking.window.period), board->name),
	        errdetail("Its %s back to %s%s.",
	                  unit == PERIOD_5M ? "five-minute totals reach"
	                                    : psprintf("%s reaches", retention_setting(unit)),
	                  timestamptz_to_str(oldest), need),
	        unit == PERIOD_5M ? errhint("Read older times by the hour.")
	                          : errhint("The first places of older windows are in ranking.%s.",
	                                    unit == PERIOD_HOUR ? "hourly_top" : "daily_top"));
}
