/* Runs the embedded queries, and never waits for PostgreSQL without a limit. */
#ifndef WEB_DATABASE_H
#define WEB_DATABASE_H

#include <libpq-fe.h>
#include <stdbool.h>

#include "web/problem.h"

/*
 * Returns rows for the caller to clear, or else NULL with the problem filled in. A slow query is
 * given half a minute. A query's file is a template, so that it can include others.
 */
extern PGresult *database_query(const char *file, bool is_slow, int count,
                                const char *const *arguments, Problem *problem);

#endif
