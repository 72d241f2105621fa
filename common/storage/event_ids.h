/* ranking._event_ids: the fingerprints of counted events, in rows in the order of counting. */
#ifndef RANKING_EVENT_IDS_H
#define RANKING_EVENT_IDS_H

#include "common/storage/batch.h"

typedef struct IdRow
{
	int64 id;
	TimestampTz day_start; /* of the day that the events counted in, which replay goes by */
	TimestampTz counted_at;
	int count;
	Datum packed; /* lasts as long as the query scope */
} IdRow;

/* Takes any number of fingerprints. */
extern void event_ids_save(const Board *board, Text ids, TimestampTz day_start,
                           TimestampTz counted_at);

/* A list of the next rows, which is empty only if there are none. */
extern List *event_ids_after(const Board *board, int64 id);

/* Returns a row's fingerprints. They may be in TOAST, so they are not fetched until this call. */
extern Text event_ids_of(const IdRow *row);

/* Deletes the rows in (after, through]. */
extern void event_ids_delete(const Board *board, int64 after, int64 through);

/* Replaces several rows of one day by one, which keeps the place of the last in the order. */
extern void event_ids_merge(const Board *board, const List *rows);

#endif
