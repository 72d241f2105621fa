/* Divides a limited amount so that only the largest users go short. */
#ifndef RANKING_SHARE_H
#define RANKING_SHARE_H

/*
 * The most that one user may have of the total, beside others who now use the given amounts. Those
 * who use less than that keep what they have, and the rest are held to the same amount.
 */
extern int64 fair_share(int64 total, const int64 *others, int count);

#endif
