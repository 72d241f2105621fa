/*
 * Which sets in Redis are this board's, and the deleting of those that it no longer publishes.
 * PostgreSQL keeps the record, in ranking._redis_key, since a set's stamp can be evicted.
 */
#ifndef RANKING_OWNED_KEYS_H
#define RANKING_OWNED_KEYS_H

#include "common/redis/set_scripts.h"
#include "worker/publish/dictionary.h"
#include "worker/publish/link.h"

typedef struct OwnedKeys
{
	Worker *worker;
	Link *link;
	Dictionary keys;

	/* Numbers of keys that were in each state. Some may since have moved on to another. */
	List *unsaved;
	List *deleting;
	List *deleted; /* oldest first */

	int unanswered_deletes;
	bool has_saved;
} OwnedKeys;

/* Needs a transaction. */
extern void owned_keys_load(OwnedKeys *owned, Worker *worker, Link *link, MemoryContext context);

extern Right owned_keys_right(const OwnedKeys *owned, const char *set);

/* The set is about to be built, so it must not be deleted again. */
extern void owned_keys_revive(OwnedKeys *owned, const char *set);

/* The set has been put in place. */
extern void owned_keys_record(OwnedKeys *owned, const char *set);

/* Deletes the set if it is recorded, and forgets it once Redis has answered. */
extern void owned_keys_delete(OwnedKeys *owned, const char *set);

/* Sweeping deletes every recorded set that has not been kept since the last sweep. */
extern void owned_keys_keep(OwnedKeys *owned, const char *set);
extern void owned_keys_sweep(OwnedKeys *owned);

/* Deletes the most recently deleted sets again, as Redis may have gone back to an earlier state. */
extern void owned_keys_repeat_deletes(OwnedKeys *owned);

/* The link has a new generation, so the deletes that were unanswered are sent again. */
extern void owned_keys_restart(OwnedKeys *owned);

/* Writes what has changed, if anything, in a transaction of its own. */
extern void owned_keys_save(OwnedKeys *owned);

#endif
