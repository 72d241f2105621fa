/* Sets rejected events aside, within bounds of count and size. */
#ifndef RANKING_REJECTS_H
#define RANKING_REJECTS_H

#include "worker/ingest.h"

/*
 * Keeps the message, and which of its events are rejected and why. Takes all its events, and passes
 * over those that only_events leaves out. Needs no transaction.
 */
extern void rejects_add(const Delivery *delivery, const Event *events, int count);

/* The same for a message that is not given to ingest, which therefore has not counted it. */
extern void rejects_put_back(const Delivery *delivery, const char *reason);

/* Lowers the board's count of rejected events, for those that are being read again. */
extern void rejects_take_back(int count);

/* Whether so much is waiting that the batch should be committed now. */
extern bool rejects_are_full(void);

/* In the committing transaction. */
extern void rejects_save(void);

#endif
