/* Appends batches to the journal, and applies it to the other tables. */
#include "postgres.h"

#include "common/storage/event_ids.h"
#include "common/storage/journal.h"
#include "common/storage/order_tree.h"
#include "common/storage/partitions.h"
#include "common/storage/progress.h"
#include "common/storage/query.h"
#include "common/storage/sources.h"
#include "common/storage/tree.h"
#include "common/storage/window_users.h"

/* A window's chunks that are below this size are summed into one. Compaction merges the rest. */
#define SMALL_CHUNK_BYTES 65536

void
journal_append(const Board *board, const Batch *batch)
{
	query_fresh("INSERT INTO ranking._journal (board_id, sequence, batch) VALUES ($1, $2, $3)",
	            ARG_INT32(board->id), ARG_INT64(batch->sequence), ARG_BYTES(batch_pack(batch)));
}

/* The lower bound skips deleted rows, which stay in the index while any old snapshot is open. */
static bool
take_journal(const Board *board, Batch *sum)
{
	Rows rows = query_fresh("WITH taken AS (DELETE FROM ranking._journal"
	                        "               WHERE board_id = $1 AND sequence > $2 RETURNING *)"
	                        " SELECT batch FROM taken ORDER BY sequence",
	                        ARG_INT32(board->id), ARG_INT64(sum->sequence));

	for (int64 i = 0; i < rows.count; i++)
		batch_merge(sum, batch_unpack(bytes_from_datum(rows_datum(rows, i, 0))));
	return rows.count > 0;
}

static int
bytes_of(const WindowCounts *counts)
{
	return counts->chunk.length + counts->breakdown.length;
}

static int64
store_counts(const Board *board, const Batch *batch, const WindowCounts *counts)
{
	Window windows[MAX_STORED_WINDOWS];
	int count = batch_windows(board, counts, windows);

	tree_append(board, windows, count, counts->chunk, counts->recorded, batch->sequence);
	tree_append_breakdown(board, windows, count, counts->breakdown);
	event_ids_save(board, counts->ids, windows[0].start, batch->counted_at);
	if (!counts->alone &&
	    (board_keeps_people(board) || counts->users.length + counts->lasting_users.length > 0))
		window_users_save(board, counts, batch->counted_at);

	/* Merging breakdowns saves much less than merging chunks, so they may wait for longer. */
	return (int64) count * (counts->chunk.length + counts->breakdown.length / 4);
}

/* Puts the small counts of each window next to each other. */
static int
compare_counts(const ListCell *first, const ListCell *second)
{
	const WindowCounts *a = lfirst(first);
	const WindowCounts *b = lfirst(second);

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->unit != b->unit)
		return a->unit - b->unit;
	if (a->alone != b->alone)
		return a->alone - b->alone;
	return bytes_of(a) - bytes_of(b);
}

/* The end of the run of small counts, all of one window, that begins at first. */
static int
end_of_run(const List *windows, int first)
{
	const WindowCounts *head = list_nth(windows, first);
	int end = first + 1;

	for (; end < list_length(windows); end++)
	{
		const WindowCounts *next = list_nth(windows, end);

		if (next->start != head->start || next->unit != head->unit || next->alone != head->alone ||
		    bytes_of(next) >= SMALL_CHUNK_BYTES)
			break;
	}
	return end;
}

static WindowCounts
sum_counts(const List *windows, int first, int end)
{
	WindowCounts sum = *(WindowCounts *) list_nth(windows, first);
	ByteBuffer ids = {CurrentMemoryContext};
	ByteBuffer users = {CurrentMemoryContext};
	ByteBuffer lasting_users = {CurrentMemoryContext};
	ItemTable totals;

	if (end - first == 1)
		return sum;

	Text *breakdowns = palloc((end - first) * sizeof(Text));

	totals_init(&totals);
	for (int i = first; i < end; i++)
	{
		const WindowCounts *counts = list_nth(windows, i);

		totals_add_chunk(&totals, counts->chunk);
		buffer_add(&ids, counts->ids.data, counts->ids.length);
		buffer_add(&users, counts->users.data, counts->users.length);
		buffer_add(&lasting_users, counts->lasting_users.data, counts->lasting_users.length);
		breakdowns[i - first] = counts->breakdown;
		sum.recorded |= counts->recorded;
	}
	sum.chunk = totals_pack(&totals);
	sum.breakdown = breakdown_sum(breakdowns, end - first);
	sum.ids = buffer_text(&ids);
	sum.users = buffer_text(&users);
	sum.lasting_users = buffer_text(&lasting_users);
	items_free(&totals);
	return sum;
}

static int64
store_windows(const Board *board, Batch *batch)
{
	int64 bytes = 0;

	list_sort(batch->windows, compare_counts);
	for (int first = 0, end; first < list_length(batch->windows); first = end)
	{
		end = end_of_run(batch->windows, first);

		WindowCounts sum = sum_counts(batch->windows, first, end);

		bytes += store_counts(board, batch, &sum);
	}
	return bytes;
}

/* Only the latest position of each partition is stored. */
static void
store_positions(const List *positions)
{
	ItemTable stored;

	items_init(&stored, 0);
	for (int i = list_length(positions) - 1; i >= 0; i--)
	{
		const ReadPosition *position = list_nth(positions, i);
		int32 key[] = {position->source_id, position->partition};
		uint32 known = stored.count;

		if (items_number(&stored, (Text){(const char *) key, sizeof(key)}) == known)
			partition_save_position(position);
	}
}

static void
store_sources(List *sources)
{
	while (sources != NIL)
	{
		SourceCounts sum = {((SourceCounts *) linitial(sources))->source_id};
		ListCell *cell;

		foreach (cell, sources)
		{
			const SourceCounts *source = lfirst(cell);

			if (source->source_id != sum.source_id)
				continue;
			outcomes_add(&sum.outcomes, source->outcomes);
			sources = foreach_delete_current(sources, cell);
		}
		source_add_counts(&sum);
	}
}

int64
journal_apply(const Board *board, const Batch *last)
{
	Batch sum = {.sequence = progress_load(board).sequence};

	if (!take_journal(board, &sum) && last == NULL)
		return 0;
	if (last != NULL)
	{
		if (last->sequence < sum.sequence)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			        errmsg("board's progress was changed by another process"));
		batch_merge(&sum, last);
	}

	int64 bytes = store_windows(board, &sum);

	progress_add(board, &sum, batch_id_count(&sum));
	order_tree_append(board, sum.orders);
	store_sources(sum.sources);
	store_positions(sum.positions);
	return bytes;
}
