/* Exact sums, and how they become the scores that users see. */
#ifndef RANKING_SCORE_H
#define RANKING_SCORE_H

#include "common/scoring/board.h"

/*
 * A score has 192 bits and is in units of 10^-18, because it is a sum of products of a total, a
 * weight and a factor, each with six decimals.
 */
typedef struct Score
{
	int128 high;
	uint64 low;
} Score;

#define UNITS_PER_MILLIONTH (MILLION * MILLION)

static inline void
score_add_product(Score *score, int128 total, int64 coefficient)
{
	int128 low = (int128) (uint64) total * coefficient;
	int128 high = (total >> 64) * coefficient + (low >> 64);
	uint64 sum = score->low + (uint64) low;

	score->high += high + (sum < score->low);
	score->low = sum;
}

static inline void
score_add_multiple(Score *score, Score other, int times)
{
	score_add_product(score, other.low, times);
	score->high += other.high * times;
}

static inline Score
score_of_millionths(int128 millionths)
{
	Score score = {0};

	score_add_product(&score, millionths, UNITS_PER_MILLIONTH);
	return score;
}

static inline int
score_compare(const Score *a, const Score *b)
{
	if (a->high != b->high)
		return a->high > b->high ? 1 : -1;
	return (a->low > b->low) - (a->low < b->low);
}

static inline int
score_sign(const Score *score)
{
	return score_compare(score, &(Score){0});
}

static inline Score
score_abs(Score score)
{
	return score.high < 0 ? (Score){~score.high + (score.low == 0), -score.low} : score;
}

/* Rounds to six decimals, halves away from zero, and then to the nearest double. */
extern double score_round(Score score);

#endif
