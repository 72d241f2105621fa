/* Scratch memory from malloc, a piece at a time, so that AddressSanitizer sees every overrun. */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "common/decode/scratch.h"

static List *pieces;

void
scratch_reset(void)
{
	ListCell *cell;

	foreach (cell, pieces)
		free(lfirst(cell));
	pieces = NIL;
	MemoryContextReset(scratch_context());
}

void *
scratch_alloc(Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch_context());

	pieces = lappend(pieces, malloc(size));
	MemoryContextSwitchTo(caller);
	return llast(pieces);
}

MemoryContext
scratch_context(void)
{
	static MemoryContext context;

	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "scratch", ALLOCSET_DEFAULT_SIZES);
	return context;
}
