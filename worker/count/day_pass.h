/*
 * A closed day may have more users than there is room for. Its held counts are then released in
 * passes. Each pass reads all the day's stored users, but keeps only those that its counts name.
 */
#ifndef RANKING_DAY_PASS_H
#define RANKING_DAY_PASS_H

#include "common/storage/held_counts.h"
#include "worker/count/user_set.h"
#include "worker/worker.h"

#define MAX_PASS_COUNTS 4096

typedef struct DayPass
{
	UserSet wanted; /* as from repeats_note_wanted */
	bool is_last;   /* it has all the counts that the day held when it began */
	int released;
	int count;
	HeldCounts counts[FLEXIBLE_ARRAY_MEMBER];
} DayPass;

/*
 * Returns NULL if the day is open, or if all its users fit in memory. Once memory has run short all
 * the same, give the most counts that the pass may take, and until then 0. It needs the worker
 * lock.
 */
extern DayPass *day_pass_begin(const Worker *worker, Window day, int most);
extern void day_pass_free(DayPass *pass);

#endif
