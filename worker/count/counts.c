/* Frees what the threads allocated for a commit. */
#include "postgres.h"

#include "common/base/heap.h"
#include "worker/count/counts.h"

void
counts_free(Counts *counts)
{
	ListCell *cell;

	foreach (cell, counts->batch.windows)
	{
		heap_free((char *) ((WindowCounts *) lfirst(cell))->chunk.data);
		heap_free((char *) ((WindowCounts *) lfirst(cell))->ids.data);
		heap_free((char *) ((WindowCounts *) lfirst(cell))->breakdown.data);
	}
	foreach (cell, counts->rejected)
		heap_free(lfirst(cell));
	foreach (cell, counts->reports)
		ignored_free(((SourceReport *) lfirst(cell))->ignored);
	*counts = (Counts){0};
}
