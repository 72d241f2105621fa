/* Takes messages out of ranking._inbox: those of record(), and rejected ones to be read again. */
#ifndef RANKING_INBOX_ROWS_H
#define RANKING_INBOX_ROWS_H

#include "common/decode/decoder.h"
#include "common/storage/origin.h"

typedef struct InboxMessages
{
	int count;
	Message *messages;
	Origin *origins;
	int64 *ids;
	List *retries; /* of SourceRetry */
} InboxMessages;

/*
 * Deletes a bounded number of the oldest from this id on, but none of a source with a transform.
 * They last as long as the query scope.
 */
extern InboxMessages inbox_take(const Board *board, int64 from_id);

extern int64 inbox_oldest_id(int32 board_id, int64 from_id); /* of those, or NO_ROW */

/* A transform needs time, so its messages are first read, and deleted when they are counted. */
extern InboxMessages inbox_peek(const Board *board, int32 source_id, int64 from_id);
extern InboxMessages inbox_take_peeked(const Board *board, const int64 *ids, int count);

/* The last id that was drawn for any board, committed or not. */
extern int64 inbox_last_drawn_id(void);

#endif
