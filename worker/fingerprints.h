/* The set of events that the board has counted, by 96-bit fingerprint. */
#ifndef RANKING_FINGERPRINTS_H
#define RANKING_FINGERPRINTS_H

#include "common/base/text.h"

/* Its bytes are the same on every platform. Its words are only for use in memory. */
typedef struct Fingerprint
{
	uint32 place;
	uint32 shard;
	uint32 rest; /* never 0 */
} Fingerprint;

/* item_hashes is the sum of the lines' item_hash, so the order of lines makes no difference. */
extern Fingerprint fingerprint_of(Text id, int signal, uint64 item_hashes, uint64 seed);

/* Tells the set how much memory the whole worker may use. */
extern void fingerprints_limit_memory(int64 bytes);

/* Lets the set grow towards this size in few steps. */
extern void fingerprints_expect(int64 count);

extern void fingerprints_prefetch(Fingerprint fingerprint);
extern bool fingerprints_have(Fingerprint fingerprint);
extern bool fingerprints_add(Fingerprint fingerprint); /* false if it was there */
extern void fingerprints_remove(Fingerprint fingerprint);
extern int64 fingerprints_count(void);

#endif
