/*
 * Memory that any thread may allocate, since PostgreSQL's memory contexts belong to the main one.
 * It counts towards the memory limit, and lasts until it is freed.
 */
#ifndef RANKING_HEAP_H
#define RANKING_HEAP_H

/* Stands for the heap wherever a function of ours takes a MemoryContext. */
#define HEAP ((MemoryContext) NULL)

/* These never return NULL: without memory, they call thread_fail. */
extern void *heap_alloc(Size bytes); /* zeroed */
extern void *heap_resize(void *block, Size bytes);

/* Like heap_alloc, but returns NULL, for a caller that must first release a lock. */
extern void *heap_try_alloc(Size bytes);

extern void heap_free(void *block); /* which may be NULL */

/* How much this process has allocated here. */
extern int64 heap_bytes(void);

#endif
