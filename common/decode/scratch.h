/* Memory that is handed out in pieces and taken back all at once. Any thread may own some. */
#ifndef RANKING_SCRATCH_H
#define RANKING_SCRATCH_H

#include <stddef.h>

#define SCRATCH_ALIGNMENT 16

/* All zeros is an empty one. */
typedef struct Scratch
{
	char *next;
	size_t left;
	struct ScratchBlock *blocks; /* the newest first */
} Scratch;

extern void *scratch_alloc_in_new_block(Scratch *scratch, size_t bytes);

/* The size must not be zero, and the memory is not cleared. Without memory it calls thread_fail. */
static inline void *
scratch_alloc(Scratch *scratch, size_t bytes)
{
	size_t aligned = (bytes + SCRATCH_ALIGNMENT - 1) / SCRATCH_ALIGNMENT * SCRATCH_ALIGNMENT;

	if (__builtin_expect(aligned > scratch->left, 0))
		return scratch_alloc_in_new_block(scratch, bytes);
	scratch->next += aligned;
	scratch->left -= aligned;
	return scratch->next - aligned;
}

/* Takes back every piece. It keeps one block, so that a usual message costs no allocation. */
extern void scratch_reset(Scratch *scratch);

extern void scratch_free(Scratch *scratch);

#endif
