/* Decides what becomes of each event, and gathers those that count until the next commit. */
#ifndef RANKING_INGEST_H
#define RANKING_INGEST_H

#include "common/decode/decoder.h"
#include "worker/sources.h"

/* A message, and where it came from. */
typedef struct Delivery
{
	Source *source;
	Message message;
	int32 partition; /* -1 for record() */
	int64 offset;
	TimestampTz record_time; /* DT_NOBEGIN if it has none */

	/*
	 * A message that is read again must not count twice. Its events are passed over in silence
	 * unless they are among only_events, if that is set, and unless their time, if they would
	 * count, is in [counts_from, counts_until).
	 */
	const int32 *only_events; /* positions in the message, from 0, ascending */
	int only_event_count;
	TimestampTz counts_from;  /* normally DT_NOBEGIN */
	TimestampTz counts_until; /* normally DT_NOEND */
} Delivery;

/*
 * Keeps no pointer into the delivery. Returns the time of the latest event that is counted or a
 * duplicate, or DT_NOBEGIN. Needs no transaction.
 */
extern TimestampTz ingest(const Delivery *delivery);

/* Brings the age limits up to the clock. */
extern void ingest_refresh(void);

/* Makes ready for so many more messages like those since the last commit. */
extern void ingest_expect(int64 waiting);

/* The number of messages since the last commit, and whether they should be committed now. */
extern int64 ingest_pending(void);
extern bool ingest_is_full(void);

typedef struct OutcomeCounts
{
	int64 counted;
	int64 duplicates;
	int64 ignored;
	int64 rejected;
} OutcomeCounts;

/* Writes the batch's totals and ids, in the committing transaction, as that sequence. */
extern OutcomeCounts ingest_save(int64 sequence);

#endif
