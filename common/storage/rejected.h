/* ranking._rejected: the newest messages with rejected events, within bounds of count and size. */
#ifndef RANKING_REJECTED_H
#define RANKING_REJECTED_H

#include "nodes/pg_list.h"

#include "common/decode/decoder.h"
#include "common/storage/origin.h"

typedef struct RejectedMessage
{
	Origin origin; /* only_events are the rejected ones; NULL if no event had another outcome */
	Text payload;
	Text key;
	Header *headers;
	int header_count;
	const char **reasons; /* one for each rejected event */
	int reason_count;
} RejectedMessage;

/* Appends a list of messages, and trims the oldest away. */
extern void rejected_save(const Board *board, const List *messages);

#endif
