/* The set of events that a board has counted, by fingerprint. Any thread may use it. */
#ifndef RANKING_ID_SET_H
#define RANKING_ID_SET_H

#include "common/decode/event.h"

/*
 * A fingerprint is stored as its bytes, which unlike its words are the same on every platform. Its
 * first 80 bits identify the event by its id, signal and items.
 */
typedef struct Fingerprint
{
	uint32 place;
	uint32 shard;
	uint16 rest;     /* never 0 */
	uint16 measures; /* a hash of the quantities and amounts, or ANY_MEASURES */
} Fingerprint;

#define ANY_MEASURES 0

/* The sums of hashes over an event's lines, so that their order makes no difference. */
typedef struct LineHashes
{
	uint64 items;
	uint64 measures;
} LineHashes;

static inline void
line_hashes_add(LineHashes *hashes, uint64 item_hash, const Line *line)
{
	uint64 measures =
		(uint64) line->units * UINT64CONST(0x9E3779B97F4A7C15) +
		((uint64) line->amount * 2 + line->has_amount) * UINT64CONST(0xC2B2AE3D27D4EB4F);

	hashes->items += item_hash;
	hashes->measures += (measures ^ measures >> 32) * (item_hash | 1);
}

extern Fingerprint fingerprint_of(Text id, int signal, LineHashes lines, uint64 seed);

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
	ID_DUPLICATE,
	ID_CHANGED /* an earlier message had the event with other measures */
} IdVerdict;

typedef struct IdCheck
{
	Fingerprint fingerprint; /* if it is new, the check leaves it as it must be stored */
	uint32 message;          /* shared by one message's events, which must be adjacent */
	uint32 next;             /* for the set's own use */
	IdVerdict verdict;
} IdCheck;

/* Judges the events as if one after another. Some hundreds at a time make the locking cheap. */
extern void id_set_check(IdSet *set, IdCheck *checks, uint32 count);

/* These take an array of fingerprints that need not be aligned. */
extern void id_set_add(IdSet *set, Text ids);
extern void id_set_remove(IdSet *set, Text ids);

#endif
