/* A batch: all that one commit adds to a board's totals, ids, offsets and counters. */
#ifndef RANKING_BATCH_H
#define RANKING_BATCH_H

#include "nodes/pg_list.h"

#include "common/base/text.h"
#include "common/scoring/board.h"

#define NO_OFFSET (-1)
#define FINGERPRINT_BYTES 12
#define USER_RECORD_BYTES 10

/* The events of five minutes, of one hour or, past hourly retention, of one day. */
typedef struct WindowCounts
{
	Period unit;
	TimestampTz start;
	bool recorded; /* some of them came from record() */
	Text chunk;
	Text ids;       /* an array of fingerprints, not aligned */
	Text breakdown; /* the same totals by combination; empty on a board with no attributes */

	/* These are for people, as worker/count/people.h describes. */
	bool alone; /* the counts are a correction to their own window, and not to the longer ones */
	Text sightings; /* until they have been checked */
	Text users;     /* after that, the records to store */
	Text lasting_users;
} WindowCounts;

/* A record by which a partition's log can be recognised. */
typedef struct RecordMark
{
	int64 offset; /* NO_OFFSET if there is none */
	int64 fingerprint;
} RecordMark;

/* How far a partition has been read. See ranking._partition. */
typedef struct ReadPosition
{
	int32 source_id;
	int32 partition;
	int64 next_offset;
	int64 end_offset;
	RecordMark last;
	TimestampTz last_time;
} ReadPosition;

typedef struct OutcomeCounts
{
	int64 counted;
	int64 duplicates;
	int64 ignored;
	int64 rejected;
	int64 retried; /* rejected earlier, and now taken back to be read again */
	int64 skipped_lines;
} OutcomeCounts;

/* A source's share of the events. Its duplicates are among those counted. */
typedef struct SourceCounts
{
	int32 source_id;
	OutcomeCounts outcomes;
} SourceCounts;

typedef struct Batch
{
	int64 sequence; /* the board's, once this is committed */
	TimestampTz counted_at;
	OutcomeCounts outcomes;
	List *windows;   /* of WindowCounts; several may be of one window */
	List *positions; /* of ReadPosition */
	List *sources;   /* of SourceCounts; several may be of one source */
	List *orders;    /* of Text, each of which is packed entries; see order_entry.h */
} Batch;

/* A batch as a row of the journal, in the current context. An unpacked one points into its row. */
extern Text batch_pack(const Batch *batch);
extern Batch *batch_unpack(Text packed);

/* Adds a later batch to an earlier one. */
extern void batch_merge(Batch *batch, const Batch *later);

extern int64 batch_id_count(const Batch *batch);

/* The stored windows that the counts belong in: their day, and so on down to their unit. */
#define MAX_STORED_WINDOWS 3
extern int batch_windows(const Board *board, const WindowCounts *counts, Window *windows);

static inline void
outcomes_add(OutcomeCounts *sum, OutcomeCounts more)
{
	sum->counted += more.counted;
	sum->duplicates += more.duplicates;
	sum->ignored += more.ignored;
	sum->rejected += more.rejected;
	sum->retried += more.retried;
	sum->skipped_lines += more.skipped_lines;
}

#endif
