/* Values that are derived from a board's settings. */
#include "postgres.h"

#include "common/base/clock.h"
#include "common/scoring/board.h"

#define MINUTES_RETENTION (6 * USECS_PER_HOUR)

const Signal *
board_signal(const Board *board, int id)
{
	for (int i = 0; i < board->signal_count; i++)
		if (board->signals[i].id == id)
			return &board->signals[i];
	return NULL;
}

bool
board_keeps_people(const Board *board)
{
	for (int i = 0; i < board->signal_count; i++)
		if (board->signals[i].keeps_people)
			return true;
	return false;
}

const Attribute *
board_attribute(const Board *board, int id)
{
	for (int i = 0; i < board->attribute_count; i++)
		if (board->attributes[i].id == id)
			return &board->attributes[i];
	return NULL;
}

TimestampTz
board_counts_from(const Board *board, TimestampTz now)
{
	TimestampTz oldest = timestamp_minus(now, &board->retention);

	return Max(oldest, board->daily_floor);
}

TimestampTz
board_retains_from(const Board *board, Period unit, TimestampTz now)
{
	if (unit == PERIOD_5M)
		return window_at(board->zone, unit, now - MINUTES_RETENTION).start;

	bool hourly = unit == PERIOD_HOUR;
	TimestampTz oldest =
		timestamp_minus(now, hourly ? &board->hourly_retention : &board->retention);
	TimestampTz floor = hourly ? board->hourly_floor : board->daily_floor;

	return window_at(board->zone, unit, Max(oldest, floor)).start;
}
