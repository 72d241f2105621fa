/* Memory that lasts until the next message is decoded. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/decode/scratch.h"

#define ALIGNMENT 16

static _Alignas(ALIGNMENT) char block[128 * 1024];
static Size used;
static MemoryContext overflow;
static bool overflow_used;

void
scratch_reset(void)
{
	used = 0;
	if (overflow_used)
		MemoryContextReset(overflow);
	overflow_used = false;
}

void *
scratch_alloc(Size size)
{
	size = TYPEALIGN(ALIGNMENT, size);
	if (size > sizeof(block) - used)
		return MemoryContextAlloc(scratch_context(), size);
	used += size;
	return block + used - size;
}

MemoryContext
scratch_context(void)
{
	if (overflow == NULL)
		overflow =
			AllocSetContextCreate(TopMemoryContext, "ranking decoder", ALLOCSET_DEFAULT_SIZES);
	overflow_used = true;
	return overflow;
}
