/* Wraps malloc, to count what is in use. */
#include "postgres.h"

#include <malloc.h>
#include <stdatomic.h>

#include "common/base/heap.h"
#include "common/base/thread.h"

static _Atomic int64 allocated;

void *
heap_try_alloc(Size bytes)
{
	void *block = calloc(Max(bytes, 1), 1);

	allocated += (int64) malloc_usable_size(block);
	return block;
}

void *
heap_alloc(Size bytes)
{
	void *block = heap_try_alloc(bytes);

	if (block == NULL)
		thread_fail(ERRCODE_OUT_OF_MEMORY, "out of memory");
	return block;
}

void *
heap_resize(void *block, Size bytes)
{
	int64 before = (int64) malloc_usable_size(block);
	void *resized = realloc(block, Max(bytes, 1));

	if (resized == NULL)
		thread_fail(ERRCODE_OUT_OF_MEMORY, "out of memory");
	allocated += (int64) malloc_usable_size(resized) - before;
	return resized;
}

void
heap_free(void *block)
{
	allocated -= (int64) malloc_usable_size(block);
	free(block);
}

int64
heap_bytes(void)
{
	return allocated;
}
