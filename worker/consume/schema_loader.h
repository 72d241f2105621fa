/*
 * Gets the schemas that a group's partitions wait for, from PostgreSQL or else from the registry.
 * It runs on the main thread, a few milliseconds at a time.
 */
#ifndef RANKING_SCHEMA_LOADER_H
#define RANKING_SCHEMA_LOADER_H

#include "worker/consume/topics.h"
#include "worker/worker.h"

typedef struct SchemaLoader SchemaLoader;

/* Gives each StoredSource that needs one its set of schemas. Needs a lasting memory context. */
extern SchemaLoader *schema_loader_create(Worker *worker, const List *sources);

/*
 * While the threads are paused: notes what partitions wait for, and resumes those whose schemas
 * have come. Returns whether it resumed any.
 */
extern bool schema_loader_look(SchemaLoader *loader, const Topics *topics);

/* Call this outside any transaction and any pause. Returns whether a schema has come. */
extern bool schema_loader_step(SchemaLoader *loader);

/* Why a partition has to wait for more than a moment, or NULL. */
extern const char *schema_loader_failure(const SchemaLoader *loader);

#endif
