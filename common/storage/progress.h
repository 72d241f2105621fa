/* ranking._progress: a board's counters, and how far its worker has come. */
#ifndef RANKING_STORED_PROGRESS_H
#define RANKING_STORED_PROGRESS_H

#include "common/storage/batch.h"

typedef struct StoredProgress
{
	int64 sequence; /* of the last commit that is not in the journal */
	bool replaying;
	int64 remembered_ids;
} StoredProgress;

extern StoredProgress progress_load(const Board *board);

/* Adds a batch's outcomes, and takes on its sequence. */
extern void progress_add(const Board *board, const Batch *batch, int64 new_ids);

/* Notes that the last commit took changes to ranking.items. */
extern void progress_note_items(const Board *board);

/* Notes that a signal has totals, after which the way that it values a line can't be changed. */
extern void progress_note_signal(const Board *board, int signal_id);

extern void progress_end_replay(const Board *board);

/* Ids that were counted up to the horizon may have been forgotten. */
extern void progress_set_ids(const Board *board, int64 remembered, TimestampTz horizon);

#endif
