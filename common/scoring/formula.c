/* The terms of the score formula, for each period. */
#include "postgres.h"

#include "common/scoring/formula.h"

static void
add_carry(const Board *board, Window window, Formula *formula)
{
	uint128 power = 1; /* carry^k, below 10^36 */
	uint128 divisor = 1;

	for (int k = 1; k <= CARRY_DEPTH; k++)
	{
		power *= board->carry;
		window = window_before(board->zone, window);

		int64 factor = (int64) ((power + divisor / 2) / divisor);

		if (factor == 0)
			return;
		formula->terms[formula->count++] = (Term){window, factor, true, board->carry_top > 0};
		divisor *= MILLION;
	}
}

void
formula_for(RankingId ranking, Formula *formula)
{
	const Board *board = ranking.board;
	Window window = ranking.window;
	Window unit = window_at(board->zone, period_unit(window.period), window.end - 1);

	formula->count = 0;
	do
	{
		formula->terms[formula->count++] = (Term){.stored = unit, .factor = MILLION};
		unit = window_before(board->zone, unit);
	} while (period_rolls(window.period) ? formula->count < period_steps(window.period)
	                                     : unit.start >= window.start);
	if (period_carries(window.period))
		add_carry(board, window, formula);
}

/* The terms run from the newest to the oldest. */
TimestampTz
formula_reaches_from(RankingId ranking)
{
	Formula formula;

	formula_for(ranking, &formula);
	return formula.terms[formula.count - 1].stored.start;
}

TimestampTz
formula_needed_from(const Zone *zone, Period unit, TimestampTz horizon)
{
	Board highest_carry = {.zone = zone, .carry = MILLION - 1};
	TimestampTz oldest = horizon;

	const Period longest[] = {PERIOD_HOUR, PERIOD_ROLLING(PERIOD_HOUR, 24), PERIOD_DAY,
	                          PERIOD_MONTH, PERIOD_ROLLING(PERIOD_DAY, 30)};

	for (size_t i = 0; i < lengthof(longest); i++)
	{
		Period period = longest[i];

		if (period_unit(period) != unit)
			continue;

		Window previous = window_before(zone, window_at(zone, period, horizon));
		TimestampTz start = formula_reaches_from((RankingId){&highest_carry, previous});

		oldest = Min(oldest, start);
	}
	return oldest;
}
