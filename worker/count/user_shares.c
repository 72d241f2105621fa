/* Sums the counters' votes on a source's most active user. */
#include "postgres.h"

#include <math.h>

#include "worker/count/user_shares.h"

/* Earlier events are halved whenever there are more than this. */
#define RECENT_EVENTS 100000
#define LEAST_TOP_EVENTS 100

static void
halve(UserShares *shares)
{
	shares->events /= 2;
	shares->without_user /= 2;
	for (int i = 0; i < USER_SEATS; i++)
		shares->seats[i].lead /= 2;
}

void
user_shares_add(UserShares *shares, const UserShares *later)
{
	while (shares->events > RECENT_EVENTS)
		halve(shares);
	shares->events += later->events;
	shares->without_user += later->without_user;
	for (int i = 0; i < USER_SEATS; i++)
		user_seat_vote(&shares->seats[i], later->seats[i].user, later->seats[i].lead);
}

/* With three decimals, the stored share seldom changes. */
static float4
share_of(const UserShares *shares, int64 events)
{
	return roundf(1000.0F * (float4) events / (float4) shares->events) / 1000.0F;
}

float4
user_shares_without_user(const UserShares *shares)
{
	return share_of(shares, shares->without_user);
}

float4
user_shares_of_top_user(const UserShares *shares)
{
	int64 most = 0;

	for (int i = 0; i < USER_SEATS; i++)
		most = Max(most, shares->seats[i].lead);
	return most >= LEAST_TOP_EVENTS ? share_of(shares, most) : 0;
}
