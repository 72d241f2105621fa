/* Gathers what a commit is to store, and frees the blocks that the threads allocated for it. */
#include "postgres.h"

#include "common/base/heap.h"
#include "worker/count/counts.h"
#include "worker/orders/order_buffer.h"

void
counts_add_windows(Counts *counts, List *windows)
{
	ListCell *cell;

	foreach (cell, windows)
	{
		const WindowCounts *taken = lfirst(cell);
		const Text blocks[] = {taken->chunk, taken->ids, taken->breakdown, taken->sightings};

		for (int i = 0; i < lengthof(blocks); i++)
			counts->blocks = lappend(counts->blocks, (char *) blocks[i].data);
	}
	counts->batch.windows = list_concat(counts->batch.windows, windows);
}

void
counts_add_retry(Counts *counts, SourceRetry retry)
{
	counts->batch.outcomes.retried += retry.rejections;
	counts->retries = retries_add(counts->retries, retry);
}

void
counts_free(Counts *counts)
{
	ListCell *cell;

	foreach (cell, counts->blocks)
		heap_free(lfirst(cell));
	foreach (cell, counts->rejected)
		heap_free(lfirst(cell));
	foreach (cell, counts->reports)
		ignored_free(((SourceReport *) lfirst(cell))->ignored);
	foreach (cell, counts->orders)
		order_changes_free(lfirst(cell));
	*counts = (Counts){0};
}
