/* The totals and ids that have been counted since the last commit, by hour. */
#ifndef RANKING_TALLY_H
#define RANKING_TALLY_H

#include "common/scoring/calendar.h"
#include "common/scoring/chunk.h"
#include "worker/fingerprints.h"

typedef struct Bucket
{
	Window span; /* an hour, or for events past hourly retention, their day up to there */
	ItemTable totals;
	Fingerprint *ids;
	uint32 id_count;
	uint32 id_capacity;
	bool recorded; /* holds events from record() */
} Bucket;

/* The bucket for an event's time, which lasts until the next tally_save. */
extern Bucket *tally_bucket(TimestampTz at);
extern void tally_remember(Bucket *bucket, Fingerprint fingerprint);

extern bool tally_is_full(void);

/* In the committing transaction: stores every bucket, adds it to the scoreboard and starts anew. */
extern void tally_save(int64 sequence);

#endif
