/*
 * The scores of rates and of rising lists. Each is the exact quotient, rounded as score_round does.
 * The divisor must be above 0. These are for the main thread.
 */
#ifndef RANKING_QUOTIENT_H
#define RANKING_QUOTIENT_H

#include "common/scoring/score.h"

extern double quotient_round(Score dividend, Score divisor);

/* Divides by the square root of the square. */
extern double root_quotient_round(Score dividend, Score square);

#endif
