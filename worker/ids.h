/* Keeps the set of fingerprints in PostgreSQL, and forgets the old ones. */
#ifndef RANKING_IDS_H
#define RANKING_IDS_H

#include "datatype/timestamp.h"

#include "worker/fingerprints.h"

/* In a transaction: loads some more of the stored ones. Returns whether all are loaded. */
extern bool ids_load_some(void);

/* In the committing transaction. The day is the one that the events counted in, for replay. */
extern void ids_save(const Fingerprint *ids, uint32 count, TimestampTz day_start);

/* Whether any are past the board's limit or its retention. */
extern bool ids_are_due(void);

/* In a transaction: forgets some of those. Returns whether more are due. */
extern bool ids_forget_some(void);

#endif
