/* The set of events that a board has counted, by 96-bit fingerprint. Any thread may use it. */
#ifndef RANKING_ID_SET_H
#define RANKING_ID_SET_H

#include "common/base/text.h"

/* A fingerprint is stored as its bytes, which unlike its words are the same on every platform. */
typedef struct Fingerprint
{
	uint32 place;
	uint32 shard;
	uint32 rest; /* never 0 */
} Fingerprint;

/* item_hashes is the sum of the lines' item_hash, so the order of lines makes no difference. */
extern Fingerprint fingerprint_of(Text id, int signal, uint64 item_hashes, uint64 seed);

typedef struct IdSet IdSet;

extern IdSet *id_set_create(void);
extern void id_set_free(IdSet *set);

/* Lets the set grow towards this size in few steps. */
extern void id_set_expect(IdSet *set, int64 count);
extern int64 id_set_count(const IdSet *set);

typedef enum IdVerdict
{
	ID_NEW,     /* it has been added to the set */
	ID_SIBLING, /* an earlier event of the same message has just added it */
	ID_DUPLICATE
} IdVerdict;

typedef struct IdCheck
{
	Fingerprint fingerprint;
	uint32 message; /* shared by one message's events, which must be adjacent */
	uint32 next;    /* for the set's own use */
	IdVerdict verdict;
} IdCheck;

/* Judges the events as if one after another. Some hundreds at a time make the locking cheap. */
extern void id_set_check(IdSet *set, IdCheck *checks, uint32 count);

/* These take an array of fingerprints that need not be aligned. */
extern void id_set_add(IdSet *set, Text ids);
extern void id_set_remove(IdSet *set, Text ids);

#endif
