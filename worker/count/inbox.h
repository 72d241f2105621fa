/* Counts the messages that reach the worker through PostgreSQL. These calls need a transaction. */
#ifndef RANKING_INBOX_H
#define RANKING_INBOX_H

#include "common/storage/inbox_rows.h"
#include "worker/count/counter.h"

typedef struct Inbox Inbox;

extern Inbox *inbox_create(const Board *board, const List *sources, IdSet *ids);

/* 0 if there is no message, or else an id that none of them is above. */
extern int64 inbox_newest(Inbox *inbox);

/* Deletes and counts some of the oldest messages. Returns the id of the oldest left, or NO_ROW. */
extern int64 inbox_drain(Inbox *inbox, CountLimits limits, Counts *counts);

#endif
