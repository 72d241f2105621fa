/* Where a message came from, which is kept with it in the inbox and among the rejected. */
#ifndef RANKING_ORIGIN_H
#define RANKING_ORIGIN_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* The source id of events that come from record(). */
#define RECORD_SOURCE 0

/* What becomes of a table's row that has no time of its own. */
typedef enum UntimedRow
{
	UNTIMED_COUNTS,          /* at the record's time or else now, unless the board knows it */
	UNTIMED_COUNTS_IF_KNOWN, /* it may be older than the source */
	UNTIMED_IS_REJECTED
} UntimedRow;

typedef struct Origin
{
	int32 source_id;
	int32 partition; /* this and the offset mean nothing for record() */
	int64 offset;
	TimestampTz record_time; /* DT_NOBEGIN if it has none */

	/*
	 * A message that is read again must not count twice. Its events are passed over in silence
	 * unless they are among only_events, if that is set, and unless their time, if they would
	 * count, is in [counts_from, counts_until).
	 */
	TimestampTz counts_from;  /* normally DT_NOBEGIN */
	TimestampTz counts_until; /* normally DT_NOEND */
	const int32 *only_events; /* positions in the message, from 0, ascending */
	int only_event_count;
	bool is_retry; /* it was rejected once, so later messages of its partition have been read */

	/* These are for a table's rows. */
	uint32 reading;  /* is stored with the row, and tells orders_sweep_source that it is there */
	bool is_new_row; /* the board has no version of it, so none need be looked for */
	UntimedRow untimed;
	TimestampTz new_rows_from; /* an earlier row is passed over unless the board knows it */
} Origin;

/* How many of a source's rejected events are taken back, to be read again. */
typedef struct SourceRetry
{
	int32 source_id;
	int64 rejections;
} SourceRetry;

/* Adds to a list that has at most one SourceRetry for each source, and returns the list. */
static inline List *
retries_add(List *retries, SourceRetry more)
{
	ListCell *cell;

	if (more.rejections == 0)
		return retries;
	foreach (cell, retries)
		if (((SourceRetry *) lfirst(cell))->source_id == more.source_id)
		{
			((SourceRetry *) lfirst(cell))->rejections += more.rejections;
			return retries;
		}
	return lappend(retries, memcpy(palloc(sizeof(SourceRetry)), &more, sizeof(SourceRetry)));
}

#endif
