/*
 * How many of a source's events have no user, and how many come from its most active one.
 *
 * Users are dealt by hash among a few seats, and each seat holds a majority vote (Boyer and Moore).
 * A user's lead there is never more than their events, and falls short of them by about one in
 * USER_SEATS of everyone else's.
 */
#ifndef RANKING_USER_SHARES_H
#define RANKING_USER_SHARES_H

#include "common/scoring/user.h"

#define USER_SEATS 128

typedef struct UserSeat
{
	uint64 user;
	int64 lead;
} UserSeat;

/* Zero it to begin. */
typedef struct UserShares
{
	int64 events;
	int64 without_user;
	UserSeat seats[USER_SEATS];
} UserShares;

static inline void
user_seat_vote(UserSeat *seat, uint64 user, int64 events)
{
	int64 lead = seat->lead + (seat->user == user ? events : -events);

	seat->user = lead < 0 ? user : seat->user;
	seat->lead = lead < 0 ? -lead : lead;
}

static inline void
user_shares_note(UserShares *shares, uint64 user)
{
	shares->events++;
	if (user == NO_USER)
		shares->without_user++;
	else
		user_seat_vote(&shares->seats[user % USER_SEATS], user, 1);
}

/* Adds later events. Earlier ones fade, so that the shares are those of recent events. */
extern void user_shares_add(UserShares *shares, const UserShares *later);

/* Both need some events. The second is 0 unless one user has had enough events to stand out. */
extern float4 user_shares_without_user(const UserShares *shares);
extern float4 user_shares_of_top_user(const UserShares *shares);

#endif
