/*
 * Packs and merges batches.
 *
 * The packed format, version 1, is a version byte, the sequence, the time and the outcomes, and
 * then the windows, the positions, the sources and the orders, each list after its length. Numbers
 * are as in common/base/packing.h, and fields follow in the order of their structs. Every byte of
 * this goes into the WAL many times a second, so times and offsets are written as differences.
 */
#include "postgres.h"

#include "common/base/packing.h"
#include "common/storage/batch.h"

#define BATCH_VERSION 1

typedef enum WindowFlags
{
	IS_RECORDED = 1 << 0,
	IS_ALONE = 1 << 1,
	HAS_USERS = 1 << 2 /* the texts for people follow the others */
} WindowFlags;

static const Period units[MAX_STORED_WINDOWS] = {PERIOD_DAY, PERIOD_HOUR, PERIOD_5M};

static int
unit_number(Period unit)
{
	return unit == PERIOD_DAY ? 0 : unit == PERIOD_HOUR ? 1 : 2;
}

static void
pack_outcomes(ByteBuffer *buffer, OutcomeCounts outcomes)
{
	buffer_add_number(buffer, outcomes.counted);
	buffer_add_number(buffer, outcomes.duplicates);
	buffer_add_number(buffer, outcomes.ignored);
	buffer_add_number(buffer, outcomes.rejected);
	buffer_add_number(buffer, outcomes.retried);
	buffer_add_number(buffer, outcomes.skipped_lines);
}

static OutcomeCounts
unpack_outcomes(Unpacker *from)
{
	OutcomeCounts outcomes;

	outcomes.counted = (int64) unpack_number(from);
	outcomes.duplicates = (int64) unpack_number(from);
	outcomes.ignored = (int64) unpack_number(from);
	outcomes.rejected = (int64) unpack_number(from);
	outcomes.retried = (int64) unpack_number(from);
	outcomes.skipped_lines = (int64) unpack_number(from);
	return outcomes;
}

static void
pack_window(ByteBuffer *buffer, const WindowCounts *counts, TimestampTz now)
{
	bool has_users =
		counts->sightings.length + counts->users.length + counts->lasting_users.length > 0;

	buffer_add_number(buffer, unit_number(counts->unit));
	buffer_add_signed(buffer, (int128) now - counts->start);
	buffer_add_number(buffer, (counts->recorded ? IS_RECORDED : 0) |
	                              (counts->alone ? IS_ALONE : 0) | (has_users ? HAS_USERS : 0));
	buffer_add_text(buffer, counts->chunk);
	buffer_add_text(buffer, counts->ids);
	buffer_add_text(buffer, counts->breakdown);
	if (!has_users)
		return;
	buffer_add_text(buffer, counts->sightings);
	buffer_add_text(buffer, counts->users);
	buffer_add_text(buffer, counts->lasting_users);
}

static WindowCounts *
unpack_window(Unpacker *from, TimestampTz now)
{
	WindowCounts *counts = palloc0(sizeof(WindowCounts));
	uint128 unit = unpack_number(from);

	if (unit >= lengthof(units))
		unpack_fail(from);
	counts->unit = units[unit];
	counts->start = (TimestampTz) (now - unpack_signed(from));

	int flags = (int) unpack_number(from);

	counts->recorded = flags & IS_RECORDED;
	counts->alone = flags & IS_ALONE;
	counts->chunk = unpack_text(from);
	counts->ids = unpack_text(from);
	counts->breakdown = unpack_text(from);
	if (flags & HAS_USERS)
	{
		counts->sightings = unpack_text(from);
		counts->users = unpack_text(from);
		counts->lasting_users = unpack_text(from);
	}
	return counts;
}

static void
pack_position(ByteBuffer *buffer, const ReadPosition *position, TimestampTz now)
{
	buffer_add_number(buffer, position->source_id);
	buffer_add_number(buffer, position->partition);
	buffer_add_number(buffer, position->next_offset);
	buffer_add_signed(buffer, (int128) position->end_offset - position->next_offset);
	buffer_add_signed(buffer, (int128) position->next_offset - position->last.offset);
	buffer_add_signed(buffer, position->last.fingerprint);
	buffer_add_signed(buffer, (int128) now - position->last_time);
}

static ReadPosition *
unpack_position(Unpacker *from, TimestampTz now)
{
	ReadPosition *position = palloc(sizeof(ReadPosition));

	position->source_id = (int32) unpack_number(from);
	position->partition = (int32) unpack_number(from);
	position->next_offset = (int64) unpack_number(from);
	position->end_offset = (int64) (position->next_offset + unpack_signed(from));
	position->last.offset = (int64) (position->next_offset - unpack_signed(from));
	position->last.fingerprint = (int64) unpack_signed(from);
	position->last_time = (TimestampTz) (now - unpack_signed(from));
	return position;
}

static void
pack_source(ByteBuffer *buffer, const SourceCounts *source)
{
	buffer_add_number(buffer, source->source_id);
	pack_outcomes(buffer, source->outcomes);
}

static SourceCounts *
unpack_source(Unpacker *from)
{
	SourceCounts *source = palloc(sizeof(SourceCounts));

	source->source_id = (int32) unpack_number(from);
	source->outcomes = unpack_outcomes(from);
	return source;
}

static Text *
unpack_orders(Unpacker *from)
{
	Text *entries = palloc(sizeof(Text));

	*entries = unpack_text(from);
	return entries;
}

Text
batch_pack(const Batch *batch)
{
	ByteBuffer buffer = {CurrentMemoryContext};
	ListCell *cell;

	buffer_add(&buffer, &(uint8){BATCH_VERSION}, 1);
	buffer_add_number(&buffer, batch->sequence);
	buffer_add_signed(&buffer, batch->counted_at);
	pack_outcomes(&buffer, batch->outcomes);

	buffer_add_number(&buffer, list_length(batch->windows));
	foreach (cell, batch->windows)
		pack_window(&buffer, lfirst(cell), batch->counted_at);
	buffer_add_number(&buffer, list_length(batch->positions));
	foreach (cell, batch->positions)
		pack_position(&buffer, lfirst(cell), batch->counted_at);
	buffer_add_number(&buffer, list_length(batch->sources));
	foreach (cell, batch->sources)
		pack_source(&buffer, lfirst(cell));
	buffer_add_number(&buffer, list_length(batch->orders));
	foreach (cell, batch->orders)
		buffer_add_text(&buffer, *(Text *) lfirst(cell));
	return buffer_text(&buffer);
}

Batch *
batch_unpack(Text packed)
{
	Unpacker from = unpack_begin(packed, BATCH_VERSION, "commits");
	Batch *batch = palloc0(sizeof(Batch));

	batch->sequence = (int64) unpack_number(&from);
	batch->counted_at = (TimestampTz) unpack_signed(&from);
	batch->outcomes = unpack_outcomes(&from);

	for (uint128 left = unpack_number(&from); left > 0; left--)
		batch->windows = lappend(batch->windows, unpack_window(&from, batch->counted_at));
	for (uint128 left = unpack_number(&from); left > 0; left--)
		batch->positions = lappend(batch->positions, unpack_position(&from, batch->counted_at));
	for (uint128 left = unpack_number(&from); left > 0; left--)
		batch->sources = lappend(batch->sources, unpack_source(&from));
	for (uint128 left = unpack_number(&from); left > 0; left--)
		batch->orders = lappend(batch->orders, unpack_orders(&from));
	if (from.next != from.end)
		unpack_fail(&from);
	return batch;
}

void
batch_merge(Batch *batch, const Batch *later)
{
	Assert(later->sequence >= batch->sequence);
	batch->sequence = later->sequence;
	batch->counted_at = later->counted_at;
	outcomes_add(&batch->outcomes, later->outcomes);
	batch->windows = list_concat(batch->windows, later->windows);
	batch->positions = list_concat(batch->positions, later->positions);
	batch->sources = list_concat(batch->sources, later->sources);
	batch->orders = list_concat(batch->orders, later->orders);
}

int
batch_windows(const Board *board, const WindowCounts *counts, Window *windows)
{
	int last = unit_number(counts->unit);
	int count = 0;

	for (int i = counts->alone ? last : 0; i <= last; i++)
		windows[count++] = window_at(board->zone, units[i], counts->start);
	return count;
}

int64
batch_id_count(const Batch *batch)
{
	int64 bytes = 0;
	ListCell *cell;

	foreach (cell, batch->windows)
		bytes += ((WindowCounts *) lfirst(cell))->ids.length;
	return bytes / FINGERPRINT_BYTES;
}
