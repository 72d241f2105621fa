/*
 * The schemas of messages that are read again. The inbox never waits for a registry, as that would
 * hold up record(). So retry_rejected stores what they need, and the rest are rejected once more.
 */
#ifndef RANKING_INBOX_SCHEMAS_H
#define RANKING_INBOX_SCHEMAS_H

#include "common/storage/sources.h"

/* Copies a list of StoredSource, with sets of schemas that load themselves in a transaction. */
extern List *inbox_schemas_attach(const Board *board, const List *sources);

/* Has the schemas that were missing looked for again. It takes the copies. */
extern void inbox_schemas_refresh(const List *sources);

#endif
