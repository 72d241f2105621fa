/* Counts the messages that reach the worker through PostgreSQL. These calls need a transaction. */
#ifndef RANKING_INBOX_H
#define RANKING_INBOX_H

#include "common/storage/inbox_rows.h"
#include "worker/count/counter.h"
#include "worker/transform/transformer.h"

typedef struct Inbox Inbox;

extern Inbox *inbox_create(const Worker *worker, const List *sources, IdSet *ids);

/* 0 if there is no message, or else an id that none of them is above. */
extern int64 inbox_newest(Inbox *inbox);

/* Deletes and counts some of the oldest messages. Returns the id of the oldest left, or NO_ROW. */
extern int64 inbox_drain(Inbox *inbox, CountLimits limits, Counts *counts);

/*
 * The two above also pass messages to their sources' transforms, and leave those out of the ids
 * that they return. These say whether inbox_drain has results to count, and give a transformer that
 * messages are waiting for, or NULL. They need no transaction.
 */
extern bool inbox_has_results(const Inbox *inbox);
extern const Transformer *inbox_awaits(const Inbox *inbox);

#endif
