/* Takes numbers and names from a written time, and places a local time in its zone. */
#include "postgres.h"

#include "common/decode/time_parts.h"

#define SHORT_NAME_LETTERS 3

bool
take_digits(Cursor *cursor, int least, int most, int *value)
{
	int count = 0;

	for (*value = 0; count < most && cursor->at < cursor->end && is_digit(*cursor->at); count++)
		*value = *value * 10 + (*cursor->at++ - '0');
	return count >= least;
}

/* Returns the name's place in the list, from 1, or 0. */
static int
take_name(Cursor *cursor, const char *const *names, int count)
{
	for (int i = 0; i < count; i++)
	{
		char short_name[SHORT_NAME_LETTERS + 1] = {0};

		if (take_word(cursor, names[i]) ||
		    take_word(cursor, memcpy(short_name, names[i], SHORT_NAME_LETTERS)))
			return i + 1;
	}
	return 0;
}

bool
take_month_name(Cursor *cursor, int *month)
{
	static const char *const names[] = {"january",   "february", "march",    "april",
	                                    "may",       "june",     "july",     "august",
	                                    "september", "october",  "november", "december"};

	return (*month = take_name(cursor, names, lengthof(names))) != 0;
}

bool
take_day_name(Cursor *cursor)
{
	static const char *const names[] = {"monday", "tuesday",  "wednesday", "thursday",
	                                    "friday", "saturday", "sunday"};

	return take_name(cursor, names, lengthof(names)) != 0;
}

const char *
instant_in_zone(int64 wall_time, const Zone *zone, TimestampTz *at)
{
	int offset;
	WallTime kind = zone_offset_of_wall_time(zone, floor_divide(wall_time, USECS_PER_SEC), &offset);

	if (kind == WALL_TIME_REPEATED)
		return "has no offset, and is ambiguous because the clocks went back over it";
	if (kind == WALL_TIME_SKIPPED)
		return "has no offset, and does not exist because the clocks went forward over it";
	*at = wall_time - offset * USECS_PER_SEC;
	return NULL;
}
