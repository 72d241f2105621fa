/* Keeps the trees of stored totals in shape, a small step at a time. */
#ifndef RANKING_COMPACTION_H
#define RANKING_COMPACTION_H

#include "worker/worker.h"

typedef struct Compactor Compactor;

/* The compactor lasts as long as the process. */
extern Compactor *compactor_create(Worker *worker);

/* Tells it that a chunk of this size was appended to a window. */
extern void compactor_note_append(Compactor *compactor, int64 bytes);

/*
 * Does one step in a transaction of its own, if any is due, and returns whether it did. sequence is
 * that of the last commit whose chunks are stored. During a backlog it lets many chunks pile up
 * first, since large steps cost less for each event.
 */
extern bool compactor_step(Compactor *compactor, int64 sequence, bool backlog);

#endif
