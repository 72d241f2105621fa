/* Max-min fair shares. */
#include "postgres.h"

#include "common/base/share.h"

/* The share starts as an equal one, and rises by what the smaller users leave over. */
int64
fair_share(int64 total, const int64 *others, int count)
{
	int64 share = total / (count + 1);

	for (;;)
	{
		int64 left = total;
		int sharers = 1;

		for (int i = 0; i < count; i++)
			if (others[i] <= share)
				left -= others[i];
			else
				sharers++;
		if (left / sharers <= share)
			return share;
		share = left / sharers;
	}
}
