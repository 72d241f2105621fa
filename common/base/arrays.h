/* Arrays that may grow to gigabytes and are read at random. In HEAP, any thread may use them. */
#ifndef RANKING_ARRAYS_H
#define RANKING_ARRAYS_H

#include "common/base/heap.h"

/* Like repalloc, but the array may be NULL and the new part is zeroed. */
extern void *array_resize(MemoryContext context, void *array, Size old_bytes, Size new_bytes);

/* Grows an array of a uint32 capacity, if need be, to hold at least count elements. */
#define array_reserve(context, array, capacity, count)                                             \
	do                                                                                             \
	{                                                                                              \
		if (unlikely((count) > (capacity)))                                                        \
			(array) = array_grow(context, array, &(capacity), count, sizeof(*(array)));            \
	} while (0)

extern void *array_grow(MemoryContext context, void *array, uint32 *capacity, uint64 count,
                        Size element_size);

extern void array_free(MemoryContext context, void *array);

#endif
