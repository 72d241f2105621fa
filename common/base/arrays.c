/* Allocates large arrays. */
#include "postgres.h"

#include "common/base/arrays.h"
#include "common/base/thread.h"

void *
array_resize(MemoryContext context, void *array, Size old_bytes, Size new_bytes)
{
	char *resized = context == HEAP ? heap_resize(array, new_bytes)
	                : array == NULL ? MemoryContextAllocHuge(context, new_bytes)
	                                : repalloc_huge(array, new_bytes);

	heap_prefer_huge_pages(resized, new_bytes);
	memset(resized + old_bytes, 0, new_bytes - old_bytes);
	return resized;
}

void *
array_grow(MemoryContext context, void *array, uint32 *capacity, uint64 count, Size element_size)
{
	uint64 grown = Max(count, (uint64) *capacity + *capacity / 2 + 8);

	if (grown > PG_INT32_MAX)
		thread_fail(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "board has too many items");
	array = array_resize(context, array, *capacity * element_size, grown * element_size);
	*capacity = (uint32) grown;
	return array;
}

void
array_free(MemoryContext context, void *array)
{
	if (context == HEAP)
		heap_free(array);
	else if (array != NULL)
		pfree(array);
}
