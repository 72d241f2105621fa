/* Calls a transform on messages, so that it can do nothing but return its results. */
#ifndef RANKING_TRANSFORM_CALL_H
#define RANKING_TRANSFORM_CALL_H

#include "common/transform/entries.h"
#include "common/transform/function.h"

/* A run of calls. The caller sets the first four fields, and reads the rest afterwards. */
typedef struct TransformRun
{
	TransformFunction function;
	bool quotes_values; /* whether reasons may quote a message; a worker's must not */
	Text entries;       /* those that are left */
	ByteBuffer *results;

	bool is_locked_out; /* the first of the entries left has waited in vain for a lock */
} TransformRun;

/*
 * Takes some leading entries, and adds a result for each. It returns after a fault, or when it has
 * run for a moment. It takes none only if it is locked out, or the function can no longer be
 * called. It needs a transaction and an active snapshot. The only ERROR that it lets through is a
 * cancel from outside.
 */
extern void transform_run(TransformRun *run);

#endif
