/* Keeps the blocks of scratch memory. */
#include "postgres.h"

#include "common/base/heap.h"
#include "common/decode/scratch.h"

/* The fuzzer sets this to 0, so that each piece is a block and every overrun is seen. */
#ifndef SCRATCH_BLOCK_BYTES
#define SCRATCH_BLOCK_BYTES ((Size) 32 * 1024)
#endif

typedef struct ScratchBlock
{
	struct ScratchBlock *older;
	Size bytes;
	_Alignas(SCRATCH_ALIGNMENT) char data[];
} ScratchBlock;

void *
scratch_alloc_in_new_block(Scratch *scratch, size_t bytes)
{
	Size capacity = Max(bytes, SCRATCH_BLOCK_BYTES);
	Size used = Min(TYPEALIGN(SCRATCH_ALIGNMENT, bytes), capacity);
	ScratchBlock *block = heap_resize(NULL, sizeof(ScratchBlock) + capacity);

	*block = (ScratchBlock){scratch->blocks, capacity};
	*scratch = (Scratch){block->data + used, capacity - used, block};
	return block->data;
}

static pg_noinline void
free_newest_block(Scratch *scratch)
{
	ScratchBlock *block = scratch->blocks;

	*scratch = (Scratch){.blocks = block->older};
	heap_free(block);
}

void
scratch_reset(Scratch *scratch)
{
	while (scratch->blocks != NULL)
	{
		if (likely(scratch->blocks->older == NULL && scratch->blocks->bytes == SCRATCH_BLOCK_BYTES))
		{
			scratch->next = scratch->blocks->data;
			scratch->left = SCRATCH_BLOCK_BYTES;
			return;
		}
		free_newest_block(scratch);
	}
}

void
scratch_free(Scratch *scratch)
{
	while (scratch->blocks != NULL)
		free_newest_block(scratch);
}
