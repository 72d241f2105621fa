/*
 * The chunk format, version 2: a version byte, then entries to the end. An entry is
 *
 *     the item's length less one (a byte), and its UTF-8
 *     signal * 2, plus 1 unless the entry is plain
 *
 * A plain entry then has only its lines, each of which is one unit with no price and a value of 1.
 * Any other has a byte of EntryFlags, its lines, and the fields that the flags call for, in the
 * order of the flags and all signed. Numbers are as in common/base/packing.h.
 *
 * Version 1 is still read. It has no quantities, amounts or people. Its lines are followed by the
 * signed sum where version 2 would have flags.
 */
#include "postgres.h"

#include "common/scoring/board.h"
#include "common/scoring/chunk.h"

#define CHUNK_VERSION 2

/* A hundredth, in millionths. */
#define CENT 10000

typedef enum EntryFlags
{
	HAS_PEOPLE = 1 << 0,   /* otherwise there are none, unless ALL_PEOPLE is set */
	HAS_QUANTITY = 1 << 1, /* otherwise it is one for each line */
	HAS_AMOUNT = 1 << 2,   /* then no line is unpriced; otherwise all are, and the amount is 0 */
	HAS_UNPRICED = 1 << 3, /* overrules HAS_AMOUNT about the unpriced lines */
	HAS_SUM = 1 << 4,      /* otherwise it is one for each line, or each person */
	SUM_IS_PEOPLE = 1 << 5,
	ALL_PEOPLE = 1 << 6, /* there are as many people as lines */
	IN_CENTS = 1 << 7    /* the quantity, amount and sum are written in hundredths */
} EntryFlags;

ChunkReader
chunk_open(Text chunk)
{
	int version = chunk.length > 0 && chunk.data[0] == 1 ? 1 : CHUNK_VERSION;

	return (ChunkReader){unpack_begin(chunk, version, "totals"), version};
}

static inline int128
whole(int64 count)
{
	return (int128) count * MILLION;
}

static Total
unpack_old_total(Unpacker *from, bool has_sum)
{
	int64 lines = (int64) unpack_number(from);

	return (Total){
		.sum = has_sum ? unpack_signed(from) : whole(lines), .lines = lines, .unpriced = lines};
}

static inline void
unpack_total(Unpacker *from, Total *total)
{
	int flags = (uint8) *unpack_bytes(from, 1).data;
	uint128 unit = flags & IN_CENTS ? CENT : 1;
	int64 lines = (int64) unpack_signed(from);

	total->lines = lines;
	total->people = flags & HAS_PEOPLE   ? (int64) unpack_signed(from)
	                : flags & ALL_PEOPLE ? lines
	                                     : 0;
	total->quantity = flags & HAS_QUANTITY ? (int128) (unpack_signed(from) * unit) : whole(lines);
	total->amount = flags & HAS_AMOUNT ? (int128) (unpack_signed(from) * unit) : 0;
	total->unpriced = flags & HAS_UNPRICED ? (int64) unpack_signed(from)
	                  : flags & HAS_AMOUNT ? 0
	                                       : lines;
	total->sum = flags & HAS_SUM ? (int128) (unpack_signed(from) * unit)
	                             : whole(flags & SUM_IS_PEOPLE ? total->people : lines);
}

bool
chunk_next(ChunkReader *reader, ChunkEntry *entry)
{
	Unpacker *from = &reader->from;

	if (from->next == from->end)
		return false;

	int length = *from->next++ + 1;

	entry->item = unpack_bytes(from, length);

	uint32 head = (uint32) unpack_number(from);

	entry->signal = head >> 1;
	if (unlikely(reader->version == 1))
		entry->total = unpack_old_total(from, head & 1);
	else if (head & 1)
		unpack_total(from, &entry->total);
	else
		entry->total = plain_total((int64) unpack_number(from));
	return true;
}

Text
chunk_empty(void)
{
	static const char version = CHUNK_VERSION;

	return (Text){&version, 1};
}

static inline void
add_version(ByteBuffer *chunk)
{
	if (chunk->length == 0)
		buffer_add(chunk, &(uint8){CHUNK_VERSION}, 1);
}

/* Larger numbers are rare, and dividing them is slow. */
static inline bool
is_in_cents(int128 millionths)
{
	return millionths == (int64) millionths && (int64) millionths % CENT == 0;
}

static inline int
flags_for(const Total *total)
{
	int flags = 0;

	if (total->people != 0)
		flags |= total->people == total->lines ? ALL_PEOPLE : HAS_PEOPLE;
	if (total->quantity != whole(total->lines))
		flags |= HAS_QUANTITY;
	if (total->amount != 0 || total->unpriced != total->lines)
		flags |= total->unpriced != 0 ? HAS_AMOUNT | HAS_UNPRICED : HAS_AMOUNT;
	if (total->sum != whole(total->lines))
		flags |= total->sum == whole(total->people) ? SUM_IS_PEOPLE : HAS_SUM;
	if (flags & (HAS_QUANTITY | HAS_AMOUNT | HAS_SUM) && is_in_cents(total->quantity) &&
	    is_in_cents(total->amount) && is_in_cents(total->sum))
		flags |= IN_CENTS;
	return flags;
}

static inline void
pack_millionths(ByteBuffer *chunk, int128 millionths, int flags)
{
	buffer_add_signed(chunk, flags & IN_CENTS ? (int64) millionths / CENT : millionths);
}

static inline void
pack_total(ByteBuffer *chunk, const Total *total, int flags)
{
	buffer_add(chunk, &(uint8){flags}, 1);
	buffer_add_signed(chunk, total->lines);
	if (flags & HAS_PEOPLE)
		buffer_add_signed(chunk, total->people);
	if (flags & HAS_QUANTITY)
		pack_millionths(chunk, total->quantity, flags);
	if (flags & HAS_AMOUNT)
		pack_millionths(chunk, total->amount, flags);
	if (flags & HAS_UNPRICED)
		buffer_add_signed(chunk, total->unpriced);
	if (flags & HAS_SUM)
		pack_millionths(chunk, total->sum, flags);
}

void
chunk_append(ByteBuffer *chunk, const ChunkEntry *entry)
{
	int flags = flags_for(&entry->total);
	bool is_plain = flags == 0 && entry->total.lines >= 0;

	Assert(entry->item.length >= 1 && entry->item.length <= MAX_ITEM_BYTES);
	add_version(chunk);
	if (flags == 0 && entry->total.lines == 0)
		return;
	buffer_add(chunk, &(uint8){entry->item.length - 1}, 1);
	buffer_add(chunk, entry->item.data, entry->item.length);
	buffer_add_number(chunk, entry->signal * 2 + !is_plain);
	if (is_plain)
		buffer_add_number(chunk, entry->total.lines);
	else
		pack_total(chunk, &entry->total, flags);
}

void
totals_init(ItemTable *totals)
{
	items_init(totals, sizeof(Total));
}

void
totals_add(ItemTable *totals, const ChunkEntry *entry, uint64 hash)
{
	uint32 number = items_enter(totals, entry->item, entry->signal, hash);

	total_add(items_value(totals, number), &entry->total);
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
