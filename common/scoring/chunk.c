/*
 * The chunk format, version 1: a version byte, then entries to the end. An entry is
 *
 *     the item's length less one (a byte), and its UTF-8
 *     signal * 2, plus 1 if a sum follows
 *     lines
 *     the sum, zigzag-encoded, unless it is one for each line
 *
 * with each number in groups of seven bits, the lowest first, and the top bit set on all but the
 * last.
 */
#include "postgres.h"

#include "common/scoring/board.h"
#include "common/scoring/chunk.h"

#define CHUNK_VERSION 1
#define MAX_NUMBER_BYTES 19
#define MAX_ENTRY_BYTES (1 + MAX_ITEM_BYTES + 3 * MAX_NUMBER_BYTES)

static void __attribute__((noreturn)) report_damage(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("stored totals are damaged"));
}

ChunkReader
chunk_open(Text chunk)
{
	const uint8 *bytes = (const uint8 *) chunk.data;

	if (chunk.length == 0)
		report_damage();
	if (bytes[0] != CHUNK_VERSION)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		        errmsg("stored totals have unknown format version %d", bytes[0]));
	return (ChunkReader){bytes + 1, bytes + chunk.length};
}

static inline uint128
read_number(ChunkReader *reader)
{
	uint128 number = 0;

	if (likely(reader->next < reader->end && *reader->next < 0x80))
		return *reader->next++;
	for (int shift = 0; shift < 128 && reader->next < reader->end; shift += 7)
	{
		uint8 byte = *reader->next++;

		number |= (uint128) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return number;
	}
	report_damage();
}

bool
chunk_next(ChunkReader *reader, ChunkEntry *entry)
{
	if (reader->next == reader->end)
		return false;

	int length = *reader->next++ + 1;

	if (length > reader->end - reader->next)
		report_damage();
	entry->item = (Text){(const char *) reader->next, length};
	reader->next += length;

	uint32 head = (uint32) read_number(reader);

	entry->signal = head >> 1;
	entry->total.lines = (int64) read_number(reader);
	if (head & 1)
	{
		uint128 zigzag = read_number(reader);

		entry->total.sum = (int128) (zigzag >> 1) ^ -(int128) (zigzag & 1);
	}
	else
		entry->total.sum = (int128) entry->total.lines * MILLION;
	return true;
}

void
chunk_begin(StringInfo chunk)
{
	initStringInfo(chunk);
	appendStringInfoChar(chunk, CHUNK_VERSION);
}

static inline uint8 *
write_number(uint8 *next, uint128 number)
{
	for (; number >= 0x80; number >>= 7)
		*next++ = (uint8) number | 0x80;
	*next++ = (uint8) number;
	return next;
}

void
chunk_append(StringInfo chunk, const ChunkEntry *entry)
{
	int128 sum = entry->total.sum;
	bool has_sum = sum != (int128) entry->total.lines * MILLION;

	if (chunk->maxlen - chunk->len <= MAX_ENTRY_BYTES)
		enlargeStringInfo(chunk, MAX_ENTRY_BYTES);

	uint8 *next = (uint8 *) chunk->data + chunk->len;

	*next++ = entry->item.length - 1;
	memcpy(next, entry->item.data, entry->item.length);
	next = write_number(next + entry->item.length, entry->signal * 2 + has_sum);
	next = write_number(next, entry->total.lines);
	if (has_sum)
		next = write_number(next, (uint128) sum << 1 ^ (uint128) (sum >> 127));
	chunk->len = (int) ((char *) next - chunk->data);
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

Text
totals_pack(const ItemTable *totals)
{
	StringInfoData chunk;

	chunk_begin(&chunk);
	for (uint32 i = 0; i < totals->count; i++)
	{
		ChunkEntry entry = totals_entry(totals, i);

		chunk_append(&chunk, &entry);
	}
	return (Text){chunk.data, chunk.len};
}
