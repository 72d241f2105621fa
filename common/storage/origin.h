/* Where a message came from, which is kept with it in the inbox and among the rejected. */
#ifndef RANKING_ORIGIN_H
#define RANKING_ORIGIN_H

#include "datatype/timestamp.h"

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

#endif
