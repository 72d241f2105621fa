/* The one symbol that the module exports. */
#include "postgres.h"

#include "formats/compile.h"
#include "formats/registry.h"

/* From PostgreSQL 16 on, a module's symbols are hidden unless they are marked. */
extern PGDLLEXPORT const FormatsModule ranking_formats;

const FormatsModule ranking_formats = {.version = RANKING_VERSION,
                                       .compile = schema_compile,
                                       .fetch_begin = registry_fetch_begin,
                                       .fetch_step = registry_fetch_step};
