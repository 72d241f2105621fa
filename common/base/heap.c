/* Wraps malloc and mmap, to count what is in use. */
#include "postgres.h"

#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/heap.h"
#include "common/base/thread.h"

#define HUGE_PAGE_BYTES ((Size) 2 * 1024 * 1024)

/* Larger blocks go back to the kernel when they are freed. A fetch from Kafka is smaller. */
#define MAPPED_BLOCK_BYTES (5 * 1024 * 1024)

static _Atomic int64 allocated;

void *
heap_alloc(Size bytes)
{
	void *block = calloc(Max(bytes, 1), 1);

	if (block == NULL)
		thread_fail(ERRCODE_OUT_OF_MEMORY, "out of memory");
	allocated += (int64) malloc_usable_size(block);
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

void
heap_prefer_huge_pages(void *array, Size bytes)
{
	char *page = (char *) TYPEALIGN_DOWN(getpagesize(), array);

	if (bytes >= HUGE_PAGE_BYTES)
		(void) madvise(page, (char *) array + bytes - page, MADV_HUGEPAGE);
}

/* The kernel aligns a mapping of whole huge pages. The unused end of the last is never touched. */
static Size
mapped_bytes(Size bytes)
{
	return bytes < HUGE_PAGE_BYTES ? bytes : TYPEALIGN(HUGE_PAGE_BYTES, bytes);
}

void *
heap_map(Size bytes)
{
	void *table =
		mmap(NULL, mapped_bytes(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (table == MAP_FAILED)
		return NULL;
	heap_prefer_huge_pages(table, bytes);
	allocated += (int64) bytes;
	return table;
}

void
heap_unmap(void *table, Size bytes)
{
	if (table != NULL)
		munmap(table, mapped_bytes(bytes));
	allocated -= (int64) bytes;
}

void
heap_limit_retention(void)
{
	(void) mallopt(M_MMAP_THRESHOLD, MAPPED_BLOCK_BYTES);
	(void) mallopt(M_TRIM_THRESHOLD, 2 * MAPPED_BLOCK_BYTES);
}

void
heap_trim(void)
{
	(void) malloc_trim(0);
}

int64
heap_bytes(void)
{
	return allocated;
}
