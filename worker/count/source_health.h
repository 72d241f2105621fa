/* Follows whether each source's mapping fits its messages. These calls need a transaction. */
#ifndef RANKING_SOURCE_HEALTH_H
#define RANKING_SOURCE_HEALTH_H

#include "worker/count/counts.h"
#include "worker/worker.h"

typedef struct SourceHealth SourceHealth;

/* Takes a list of StoredSource, which must last. */
extern SourceHealth *source_health_create(Worker *worker, const List *sources);

/* Takes the reports and rejected messages of a batch. */
extern void source_health_add(SourceHealth *health, const Counts *counts);

/* Stores what was added, and shows in status if a source is in trouble. */
extern void source_health_save(SourceHealth *health);

#endif
