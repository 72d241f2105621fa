/*
 * A tally counts every line as a new person. This checks its sightings against the users that each
 * window has already, and gives the totals that put the number of people right.
 */
#ifndef RANKING_REPEATS_H
#define RANKING_REPEATS_H

#include "common/storage/batch.h"
#include "worker/count/user_set.h"

typedef struct RepeatCheck
{
	const Board *board;
	int window_count;
	Window windows[MAX_STORED_WINDOWS]; /* all that the counts belong in */
	UserSet *users[MAX_STORED_WINDOWS];

	/* Whether a combination has totals that day. NULL if every one has. */
	bool (*is_counted)(void *context, Text combination);
	void *context;
} RepeatCheck;

/*
 * Adds the counts' sightings to the sets, and fills in the users that are to be stored.
 * Returns the corrections as a list of WindowCounts. All is allocated in the current context.
 */
extern List *repeats_correct(const RepeatCheck *check, WindowCounts *counts);

/* Adds the user_key_for_any_signal of every key that checking these sightings will look at. */
extern void repeats_note_wanted(Text sightings, UserSet *wanted);

#endif
