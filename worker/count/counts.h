/*
 * What counting hands to the commit. It lives in the current memory context, except for the blocks
 * that the threads allocated from the heap.
 */
#ifndef RANKING_COUNTS_H
#define RANKING_COUNTS_H

#include "nodes/bitmapset.h"

#include "common/storage/origin.h"
#include "worker/count/ignored.h"
#include "worker/count/user_shares.h"

/* How one source's events have fared in one counter. */
typedef struct SourceReport
{
	SourceCounts counts;
	int64 misses;          /* events since the last that counted, or all if none has */
	char *last_reason;     /* of the last miss */
	IgnoredTypes *ignored; /* NULL if there were none */
	char *absences;        /* members of a JSON object, each after a comma */
	UserShares users;
} SourceReport;

/* Zero it to begin. */
typedef struct Counts
{
	Batch batch;
	int64 messages;
	bool changed_partitions; /* a partition is new, has stopped or has lost records */
	Bitmapset *signals;      /* the ids of those that have new totals */
	List *rejected;          /* of RejectedMessage */
	List *reports;           /* of SourceReport */
	List *retries;           /* of SourceRetry */
	List *blocks;            /* the heap's, which the batch's windows were made of */
	List *orders;            /* of OrderChanges */
} Counts;

/* Adds a list of WindowCounts from a tally to the batch, and takes over their blocks. */
extern void counts_add_windows(Counts *counts, List *windows);

extern void counts_add_retry(Counts *counts, SourceRetry retry);

/* Frees the blocks that came from the heap. */
extern void counts_free(Counts *counts);

#endif
