/*
 * The stage that has sources' messages transformed. A transformer serves one source: it starts a
 * process when there are jobs, passes them to it and takes the results. It never waits.
 */
#ifndef RANKING_TRANSFORMER_H
#define RANKING_TRANSFORMER_H

#include "worker/transform/job.h"
#include "worker/worker.h"

typedef struct Transformer Transformer;
typedef struct Transformers Transformers;

/* Takes a list of StoredSource, which must last, and needs a lasting memory context. */
extern Transformers *transformers_create(Worker *worker, const List *sources);

/* Returns NULL if the source has no transform. */
extern Transformer *transformers_find(const Transformers *transformers, int32 source_id);

/* Call it outside any transaction, on each pass of the loop. Returns whether any results came. */
extern bool transformers_step(Transformers *transformers);

/* Has each function looked for again before transformer_is_unusable says yes. It is for sync. */
extern void transformers_doubt_failures(Transformers *transformers);

/* Any thread may call this. One that is not the main thread must then wake that one. */
extern void transformer_submit(Transformer *transformer, TransformJob *job);

/* Why jobs are not getting done, and the cure, or NULL. */
extern const char *transformer_trouble(const Transformer *transformer);

/* Whether the trouble will last until someone mends it, so that a sync need not wait. */
extern bool transformer_is_unusable(const Transformer *transformer);

#endif
