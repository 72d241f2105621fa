/* Whether the board may write to Redis at all. This is the worker's copy of ranking._claim. */
#ifndef RANKING_CLAIM_H
#define RANKING_CLAIM_H

#include "worker/worker.h"

typedef struct Claim
{
	Worker *worker;
	char yielded[TROUBLE_BYTES]; /* why the board keeps out of Redis; empty if it does not */
	bool taking_over;            /* rebuild has allowed it to replace another writer's sets */
	bool is_unsaved;
} Claim;

extern void claim_load(Claim *claim, Worker *worker); /* in a transaction */

/* Keeps the board out of Redis until rebuild is called, even across restarts. */
extern void claim_yield(Claim *claim, const char *reason);
extern bool claim_has_yielded(const Claim *claim);

/* A take-over ends once every set has been replaced. */
extern void claim_end_take_over(Claim *claim);

/* Writes the claim if it has changed, in a transaction of its own. */
extern void claim_save(Claim *claim);

#endif
