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

extern void heap_free(void *block); /* which may be NULL */

/*
 * For a large table that is read at random: zeroed pages straight from the kernel, which are huge
 * ones where it has them. Returns NULL without memory, as the caller may have a lock to release.
 */
extern void *heap_map(Size bytes);
extern void heap_unmap(void *table, Size bytes);

/* With small pages, most random reads of a large array would also miss the TLB. */
extern void heap_prefer_huge_pages(void *array, Size bytes);

/*
 * After a backlog, malloc would keep tens of megabytes of freed memory for each thread. A worker
 * calls the first of these when it starts, and the second when a backlog ends.
 */
extern void heap_limit_retention(void);
extern void heap_trim(void);

/* How much this process has allocated here. */
extern int64 heap_bytes(void);

#endif
