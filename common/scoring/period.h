/* Periods: the kinds of span that a ranking can cover. */
#ifndef RANKING_PERIOD_H
#define RANKING_PERIOD_H

/*
 * The low bits are a kind of calendar span. A rolling period has its number of steps above them, so
 * equal periods are equal numbers. The number is never stored.
 */
typedef int32 Period;

#define PERIOD_KIND_BITS 3
#define PERIOD_ROLLING(kind, steps) ((steps) << PERIOD_KIND_BITS | (kind))

enum
{
	PERIOD_HOUR,
	PERIOD_DAY,
	PERIOD_WEEK,
	PERIOD_MONTH,
	PERIOD_MINUTES, /* only a kind: every period of minutes rolls */
	PERIOD_5M = PERIOD_ROLLING(PERIOD_MINUTES, 1)
};

#define STEP_MINUTES 5

/* These can be read whatever a board's retention is, since enough totals are kept for them. */
#define USUAL_PERIOD_COUNT 7
extern const Period usual_periods[USUAL_PERIOD_COUNT];

extern bool period_is_usual(Period period);

static inline Period
period_kind(Period period)
{
	return period & ((1 << PERIOD_KIND_BITS) - 1);
}

/* Returns 0 unless the period rolls. */
static inline int
period_steps(Period period)
{
	return period >> PERIOD_KIND_BITS;
}

static inline bool
period_rolls(Period period)
{
	return period_steps(period) > 0;
}

static inline bool
period_carries(Period period)
{
	return period == PERIOD_HOUR || period == PERIOD_DAY;
}

/* Returns PERIOD_5M, PERIOD_HOUR or PERIOD_DAY, whichever's stored totals the period adds up. */
static inline Period
period_unit(Period period)
{
	Period kind = period_kind(period);

	return kind == PERIOD_MINUTES ? PERIOD_5M : kind == PERIOD_HOUR ? PERIOD_HOUR : PERIOD_DAY;
}

/* Returns the usual length of a unit, in microseconds. */
extern int64 unit_length(Period unit);

/* These two are for the main thread. */
extern const char *period_name(Period period);
extern Period period_named(const char *name); /* raises an ERROR for an unknown name */

#endif
