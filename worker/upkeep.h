/* Work that can wait a little: history, expiry, leaders, compaction and old ids. */
#ifndef RANKING_UPKEEP_H
#define RANKING_UPKEEP_H

#include "worker/worker.h"

extern void upkeep_start(Worker *worker);

/* Outside any transaction: does one bounded piece, if any is due. Returns whether it did. */
extern bool upkeep_step(bool backlog);

/* The one piece that a worker does even before it has loaded its ids. */
extern bool upkeep_poll(void);

/* A window has closed, or the clock has jumped. */
extern void upkeep_note_turn(void);

/* A chunk of this size was appended to a window. */
extern void upkeep_note_append(int64 bytes);

#endif
