/* Sets rejected events aside, within bounds of count and size. */
#ifndef RANKING_REJECTS_H
#define RANKING_REJECTS_H

#include "worker/ingest.h"

/* Keeps the message, and which of its events are rejected and why. Needs no transaction. */
extern void rejects_add(const Delivery *delivery, const Event *events, int count);

/* Whether so much is waiting that the batch should be committed now. */
extern bool rejects_are_full(void);

/* In the committing transaction. */
extern void rejects_save(void);

#endif
