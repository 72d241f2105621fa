/*
 * The stage that makes people distinct, between the tallies and the commit.
 *
 * Counts can be committed only if the users of all their windows are in memory. Any others are
 * held on disk, with their ids and offsets committed as usual. A sweep then goes back through the
 * days, one at a time: it loads the day's users and releases its counts into later commits. So a
 * window's people always agree with its other totals, and memory does not grow with the number of
 * days in a backfill.
 */
#ifndef RANKING_PEOPLE_H
#define RANKING_PEOPLE_H

#include "worker/count/combination_limit.h"

typedef struct People People;

/* Needs a transaction. */
extern People *people_create(Worker *worker, CombinationLimit *combinations);

/* How much of a commit may go to loading users and to held counts. */
typedef enum PeoplePace
{
	PEOPLE_STOPPED, /* none, as the board can't count now */
	PEOPLE_LIVE,
	PEOPLE_BACKLOG
} PeoplePace;

/*
 * In the committing transaction: adds corrections to the batch, holds the counts that must wait,
 * and adds some that were held before. Returns whether the batch must go past the journal.
 */
extern bool people_count(People *people, Batch *batch, PeoplePace pace);

extern bool people_hold_counts(const People *people);
extern uint64 people_progress(const People *people); /* moves while a sweep does */

/* For a sync: the demand is met once all the counts that are held now have been released. */
extern void people_demand(People *people);
extern bool people_met_demand(const People *people);

/* Frees the users that are no longer needed in memory. The journal must be empty. */
extern void people_trim(People *people, bool memory_is_short);

#endif
