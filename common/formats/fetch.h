/* Begins to fetch a source's schema from its cluster's registry, on the main thread. */
#ifndef RANKING_SCHEMA_FETCH_H
#define RANKING_SCHEMA_FETCH_H

#include "common/formats/module.h"
#include "common/formats/schema_set.h"

/*
 * The properties file is read anew, so a changed password is used at once. The fetch has already
 * failed if there is no registry, or no module to reach it with.
 */
extern SchemaFetch *schema_fetch_begin(const SchemaSet *set, const SchemaId *id, int timeout_ms);

/* Whether the properties file now names another registry than the set was made for. */
extern bool schema_registry_has_changed(const SchemaSet *set);

/* Words a failure of a fetch in full. */
extern char *schema_fetch_describe(const SchemaSet *set, const SchemaId *id, const char *failure);

#endif
