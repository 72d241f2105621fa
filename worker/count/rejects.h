/* Keeps copies of rejected messages until the commit. Any one thread may add to them. */
#ifndef RANKING_REJECTS_H
#define RANKING_REJECTS_H

#include "common/storage/rejected.h"

/* Zero it to begin. */
typedef struct Rejects
{
	RejectedMessage **messages;
	uint32 count;
	uint32 capacity;
	Size bytes;
} Rejects;

/*
 * Keeps the message, and which of its events are rejected and why. It takes all the events, and
 * passes over those that the origin's only_events leaves out.
 */
extern void rejects_add(Rejects *rejects, const Message *message, const Origin *origin,
                        const Event *events, int count);

/* Moves the messages to the end of a list. Each is one block, for heap_free. */
extern List *rejects_take(Rejects *rejects, List *list);

#endif
