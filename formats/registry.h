/* Fetches schemas through Confluent's API. See FormatsModule. */
#ifndef RANKING_REGISTRY_H
#define RANKING_REGISTRY_H

#include "common/formats/module.h"

extern SchemaFetch *registry_fetch_begin(const RegistryProperties *properties, const char *id,
                                         int timeout_ms);
extern void registry_fetch_step(SchemaFetch *fetch, int wait_ms);

#endif
