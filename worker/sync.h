/*
 * The worker's side of ranking.sync. It serves all the calls that are waiting together: first their
 * events are counted, then they are published, and then the calls are answered.
 */
#ifndef RANKING_SYNC_H
#define RANKING_SYNC_H

#include "common/storage/shared.h"

typedef enum SyncStage
{
	SYNC_IDLE,
	SYNC_COUNTING,
	SYNC_RELEASING, /* only if some counts were held: see worker/count/people.h */
	SYNC_PUBLISHING
} SyncStage;

/* Set the slot and zero the rest. */
typedef struct Sync
{
	BoardSlot *slot;
	SyncStage stage;
	uint64 ticket;  /* the latest that is being served */
	int64 sequence; /* of the commit that finished the counting */
	char warning[TROUBLE_BYTES];
} Sync;

/* Whether a call is waiting, so that nothing should be put off. */
extern bool sync_is_waiting(const Sync *sync);

/* Whether any call is unanswered, even one that has given up. */
extern bool sync_is_asked(const Sync *sync);

/* Begins to serve the calls made so far. */
extern void sync_begin(Sync *sync);

/* Says what the calls wait for, which they show if they time out. */
extern void sync_explain(Sync *sync, const char *why);

/* The warning, which may be empty, is kept for the answer. */
extern void sync_note_counted(Sync *sync, int64 sequence, const char *warning);

/* These may follow, one after the other. */
extern void sync_await_people(Sync *sync);
extern void sync_note_released(Sync *sync, int64 sequence);

/* Answers the calls that are being served, with an error unless that is NULL. */
extern void sync_answer(Sync *sync, const char *error);

#endif
