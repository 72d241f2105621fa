/* The terms of the score formula, for each period and kind of list. */
#include "postgres.h"

#include <math.h>

#include "common/base/arrays.h"
#include "common/scoring/formula.h"

static void
add_term(Formula *formula, Term term)
{
	array_reserve(CurrentMemoryContext, formula->terms, formula->capacity, formula->count + 1);
	formula->terms[formula->count++] = term;
}

/* The only results that end in an exact half come from whole exponents, and those are exact. */
static int64
decay_factor(const RankingList *list, Period period, int steps_back)
{
	if (list->half_life == 0 || !period_rolls(period))
		return MILLION;

	int64 age = steps_back * unit_length(period_unit(period));

	return llroundl(exp2l(-(long double) age / list->half_life) * MILLION);
}

/* Adds the steps of a window, from the newest. */
static void
add_steps(Formula *formula, const RankingList *list, Window window, TermKind kind)
{
	const Zone *zone = list->board->zone;
	Period period = window.period;
	Window step = window_at(zone, period_unit(period), window.end - 1);

	for (int back = 0;
	     period_rolls(period) ? back < period_steps(period) : step.start >= window.start; back++)
	{
		int64 factor = decay_factor(list, period, back);

		if (factor == 0)
			return;
		add_term(formula, (Term){step, factor, kind});
		step = window_before(zone, step);
	}
}

static void
add_carry(Formula *formula, const RankingList *list, Window window)
{
	uint128 power = 1; /* carry^k, below 10^36 */
	uint128 divisor = 1;

	for (int k = 1; k <= CARRY_DEPTH; k++)
	{
		power *= list->carry;
		window = window_before(list->board->zone, window);

		int64 factor = (int64) ((power + divisor / 2) / divisor);

		if (factor == 0)
			return;
		add_term(formula, (Term){window, factor, TERM_CARRIED, list->carry_top > 0});
		divisor *= MILLION;
	}
}

/*
 * Returns when the clocks showed the same time, some days earlier. As in PostgreSQL, a time that
 * they showed twice means the second, and one that they skipped is read with the earlier offset.
 */
static TimestampTz
same_time_days_before(const Zone *zone, TimestampTz at, int days)
{
	int64 seconds = at / USECS_PER_SEC;
	int64 wall_time = seconds + zone_offset(zone, seconds) - (int64) days * SECS_PER_DAY;
	int offset;

	if (zone_offset_of_wall_time(zone, wall_time, &offset) == WALL_TIME_REPEATED)
		offset = zone_offset(zone, wall_time + SECS_PER_DAY);
	return (wall_time - offset) * USECS_PER_SEC;
}

static void
add_expected(Formula *formula, const RankingList *list, Window window)
{
	const Zone *zone = list->board->zone;
	int days_apart = (period_steps(window.period) + HOURS_PER_DAY - 1) / HOURS_PER_DAY;

	for (int k = 1; k <= list->rising; k++)
	{
		TimestampTz at = period_unit(window.period) == PERIOD_HOUR
		                     ? same_time_days_before(zone, window.start, k * days_apart)
		                     : formula->terms[formula->count - 1].stored.start - 1;

		add_steps(formula, list, window_at(zone, window.period, at), TERM_EXPECTED);
	}
}

Formula
formula_for(RankingId ranking)
{
	Formula formula = {0};

	add_steps(&formula, ranking.list, ranking.window, TERM_OWN);
	add_expected(&formula, ranking.list, ranking.window);
	if (period_carries(ranking.window.period))
		add_carry(&formula, ranking.list, ranking.window);
	return formula;
}

bool
formulas_equal(const Formula *a, const Formula *b)
{
	bool equal = a->count == b->count;

	for (uint32 i = 0; equal && i < a->count; i++)
	{
		Term first = a->terms[i];
		Term second = b->terms[i];

		equal = window_equal(first.stored, second.stored) && first.factor == second.factor &&
		        first.kind == second.kind && first.leaders_only == second.leaders_only;
	}
	return equal;
}

TimestampTz
formula_reaches_from(RankingId ranking)
{
	Formula formula = formula_for(ranking);
	TimestampTz start = DT_NOEND;

	for (uint32 i = 0; i < formula.count; i++)
		start = Min(start, formula.terms[i].stored.start);
	pfree(formula.terms);
	return start;
}

TimestampTz
formula_needed_from(const Zone *zone, Period unit, TimestampTz horizon)
{
	RankingList highest_carry = {.board = &(Board){.zone = zone}, .carry = MILLION - 1};
	TimestampTz oldest = horizon;

	for (size_t i = 0; i < lengthof(usual_periods); i++)
	{
		RankingId first = {&highest_carry, window_at(zone, usual_periods[i], horizon)};

		if (period_unit(usual_periods[i]) != unit)
			continue;

		TimestampTz start = formula_reaches_from(ranking_id_before(first));

		oldest = Min(oldest, start);
	}
	return oldest;
}
