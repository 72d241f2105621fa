/* Finds a transform's function, and decides whose rights it runs with. This needs a transaction. */
#ifndef RANKING_TRANSFORM_FUNCTION_H
#define RANKING_TRANSFORM_FUNCTION_H

#include "common/storage/sources.h"

typedef struct TransformFunction
{
	Oid function;
	Oid role; /* to call it as */
} TransformFunction;

/*
 * Looks up a name such as "clean", "shop.clean" or "clean(jsonb)" as the current user would. It is
 * an ERROR unless that user can use the function as a transform.
 */
extern StoredTransform *transform_choose(const char *name);

/* It is an ERROR if the function or the role has gone since, or the role may no longer call it. */
extern TransformFunction transform_find(const StoredTransform *transform);

/* Whether the function is still there, and its role may still call it. */
extern bool transform_is_callable(TransformFunction function);

#endif
