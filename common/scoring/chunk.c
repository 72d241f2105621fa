/*
 * The chunk format, version 1: a version byte, then entries to the end. An entry is
 *
 *     the item's length less one (a byte), and its UTF-8
 *     signal * 2, plus 1 if a sum follows
 *     lines
 *     the sum, signed, unless it is one for each line
 *
 * with numbers as in common/base/packing.h.
 */
#include "postgres.h"

#include "common/scoring/board.h"
#include "common/scoring/chunk.h"

#define CHUNK_VERSION 1

ChunkReader
chunk_open(Text chunk)
{
	return unpack_begin(chunk, CHUNK_VERSION, "totals");
}

bool
chunk_next(ChunkReader *reader, ChunkEntry *entry)
{
	if (reader->next == reader->end)
		return false;

	int length = *reader->next++ + 1;

	entry->item = unpack_bytes(reader, length);

	uint32 head = (uint32) unpack_number(reader);

	entry->signal = head >> 1;
	entry->total.lines = (int64) unpack_number(reader);
	entry->total.sum = head & 1 ? unpack_signed(reader) : (int128) entry->total.lines * MILLION;
	return true;
}

static inline void
add_version(ByteBuffer *chunk)
{
	if (chunk->length == 0)
		buffer_add(chunk, &(uint8){CHUNK_VERSION}, 1);
}

void
chunk_append(ByteBuffer *chunk, const ChunkEntry *entry)
{
	bool has_sum = entry->total.sum != (int128) entry->total.lines * MILLION;

	Assert(entry->item.length >= 1 && entry->item.length <= MAX_ITEM_BYTES);
	add_version(chunk);
	buffer_add(chunk, &(uint8){entry->item.length - 1}, 1);
	buffer_add(chunk, entry->item.data, entry->item.length);
	buffer_add_number(chunk, entry->signal * 2 + has_sum);
	buffer_add_number(chunk, entry->total.lines);
	if (has_sum)
		buffer_add_signed(chunk, entry->total.sum);
}

void
totals_init(ItemTable *totals)
{
	items_init(totals, sizeof(Total));
}

void
totals_add(ItemTable *totals, const ChunkEntry *entry, uint64 hash)
{
	Total *total = items_value(totals, items_enter(totals, entry->item, entry->signal, hash));

	total->sum += entry->total.sum;
	total->lines += entry->total.lines;
}

void
totals_add_chunk(ItemTable *totals, Text chunk)
{
	ChunkReader reader = chunk_open(chunk);
	ChunkEntry entry;

	while (chunk_next(&reader, &entry))
		totals_add(totals, &entry, item_hash(entry.item));
}

ChunkEntry
totals_entry(const ItemTable *totals, uint32 number)
{
	return (ChunkEntry){items_text(totals, number), items_key(totals, number)->tag,
	                    *(Total *) items_value(totals, number)};
}

void
totals_append(const ItemTable *totals, ByteBuffer *chunk)
{
	add_version(chunk);
	for (uint32 i = 0; i < totals->count; i++)
	{
		ChunkEntry entry = totals_entry(totals, i);

		chunk_append(chunk, &entry);
	}
}

Text
totals_pack(const ItemTable *totals)
{
	ByteBuffer chunk = {CurrentMemoryContext};

	totals_append(totals, &chunk);
	return buffer_text(&chunk);
}
