/* Runs the embedded queries, and never waits more than a few seconds for PostgreSQL. */
#ifndef WEB_DATABASE_H
#define WEB_DATABASE_H

#include <libpq-fe.h>

#include "web/problem.h"

/* Returns rows for the caller to clear, or else NULL with the problem filled in. */
extern PGresult *database_query(const char *file, int count, const char *const *arguments,
                                Problem *problem);

#endif
