/* Judges whether a day's users fit in memory, and chooses the counts of one pass. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/base/settings.h"
#include "common/storage/window_users.h"
#include "worker/count/day_pass.h"
#include "worker/count/repeats.h"
#include "worker/memory.h"

/* A stored user takes over twice as much in a set, and is in the sets of a day and of an hour. */
#define MEMORY_FOR_A_STORED_BYTE 6

/* A sighting may have two keys, each in the wanted set and in those of three windows. */
#define MEMORY_FOR_A_SIGHTING_BYTE 16

/* The counts are read in one commit, which this and MAX_PASS_COUNTS keep short. */
#define MAX_PASS_BYTES (16 * MEGABYTE)

static bool
fits(const Board *board, Window day, int64 room)
{
	return window_users_bytes(board, day) + held_counts_bytes(board, day) <=
	       room / MEMORY_FOR_A_STORED_BYTE;
}

DayPass *
day_pass_begin(const Worker *worker, Window day, int most)
{
	const Board *board = worker->board;
	int64 room = worker->memory_allowed - memory_used();

	if (day.end > clock_now() || (most == 0 && fits(board, day, room)))
		return NULL;
	if (most == 0)
		most = MAX_PASS_COUNTS;

	List *list = held_counts_list(board, day, most);
	DayPass *pass = MemoryContextAllocZero(
		TopMemoryContext, sizeof(DayPass) + list_length(list) * sizeof(HeldCounts));

	/* However little room there is, a pass takes some counts. */
	for (int64 left = Min(Max(room / MEMORY_FOR_A_SIGHTING_BYTE, 1), MAX_PASS_BYTES);
	     left > 0 && pass->count < list_length(list); pass->count++)
	{
		const HeldCounts *held = list_nth(list, pass->count);
		const WindowCounts *counts = held_counts_read(board, held);

		pass->counts[pass->count] = *held;
		repeats_note_wanted(counts->sightings, &pass->wanted);
		left -= counts->sightings.length + counts->chunk.length + counts->breakdown.length;
	}
	pass->is_last = pass->count == list_length(list) && pass->count < most;
	return pass;
}

void
day_pass_free(DayPass *pass)
{
	user_set_free(&pass->wanted);
	pfree(pass);
}
