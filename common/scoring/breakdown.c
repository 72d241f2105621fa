/*
 * The breakdown format, version 1: a version byte, then parts to the end. A part is a combination
 * and then a chunk, each after its length, with numbers as in common/base/packing.h.
 */
#include "postgres.h"

#include "common/scoring/breakdown.h"

#define BREAKDOWN_VERSION 1

BreakdownReader
breakdown_open(Text breakdown)
{
	return breakdown.length == 0 ? (BreakdownReader){0}
	                             : unpack_begin(breakdown, BREAKDOWN_VERSION, "totals");
}

bool
breakdown_next(BreakdownReader *reader, BreakdownPart *part)
{
	if (reader->next == reader->end)
		return false;
	part->combination = unpack_text(reader);
	part->chunk = unpack_text(reader);
	return true;
}

void
breakdown_append(ByteBuffer *breakdown, BreakdownPart part)
{
	/* A chunk's first byte is its version. */
	if (part.chunk.length <= 1)
		return;
	if (breakdown->length == 0)
		buffer_add(breakdown, &(uint8){BREAKDOWN_VERSION}, 1);
	buffer_add_text(breakdown, part.combination);
	buffer_add_text(breakdown, part.chunk);
}

/* Sums the chunks of one combination after another, in the same memory. */
typedef struct PartSum
{
	ItemTable totals;
	ByteBuffer chunk;
} PartSum;

static PartSum
part_sum_begin(MemoryContext context)
{
	PartSum sum = {.chunk.context = context};

	items_init_in(&sum.totals, context, sizeof(Total));
	return sum;
}

static void
part_sum_end(PartSum *sum)
{
	items_free(&sum->totals);
	array_free(sum->chunk.context, sum->chunk.data);
}

static void
part_sum_flush(PartSum *sum, Text combination, ByteBuffer *breakdown)
{
	sum->chunk.length = 0;
	totals_append(&sum->totals, &sum->chunk);
	breakdown_append(breakdown, (BreakdownPart){combination, buffer_text(&sum->chunk)});

	/* Clearing takes time in proportion to the table's room, which one large part may have grown.
	 */
	if (sum->totals.mask / 64 <= sum->totals.count)
		items_clear(&sum->totals);
	else
	{
		part_sum_end(sum);
		*sum = part_sum_begin(sum->chunk.context);
	}
}

static int
compare_parts(const void *a, const void *b)
{
	return text_compare(((const BreakdownPart *) a)->combination,
	                    ((const BreakdownPart *) b)->combination);
}

static BreakdownPart *
sorted_parts(const Text *breakdowns, int count, uint32 *part_count)
{
	BreakdownPart *parts = NULL;
	BreakdownPart part;
	uint32 capacity = 0;

	*part_count = 0;
	for (int i = 0; i < count; i++)
		for (BreakdownReader reader = breakdown_open(breakdowns[i]);
		     breakdown_next(&reader, &part);)
		{
			array_reserve(CurrentMemoryContext, parts, capacity, *part_count + 1);
			parts[(*part_count)++] = part;
		}
	if (parts != NULL)
		qsort(parts, *part_count, sizeof(BreakdownPart), compare_parts);
	return parts;
}

Text
breakdown_sum(const Text *breakdowns, int count)
{
	uint32 part_count;
	BreakdownPart *parts = sorted_parts(breakdowns, count, &part_count);
	PartSum sum = part_sum_begin(CurrentMemoryContext);
	ByteBuffer result = {CurrentMemoryContext};

	for (uint32 i = 0; i < part_count; i++)
	{
		totals_add_chunk(&sum.totals, parts[i].chunk);
		if (i + 1 == part_count || !text_equal(parts[i].combination, parts[i + 1].combination))
			part_sum_flush(&sum, parts[i].combination, &result);
	}
	part_sum_end(&sum);
	array_free(CurrentMemoryContext, parts);
	return buffer_text(&result);
}

uint32
breakdown_tally_number(BreakdownTally *tally, Text combination)
{
	Assert(combination.length > 0);
	if (unlikely(tally->combinations.slots == NULL))
		items_init_in(&tally->combinations, HEAP, sizeof(ByteBuffer));
	return items_number(&tally->combinations, combination);
}

/* A new value of the table is zeros, which make an empty buffer in the heap. */
void
breakdown_tally_add(BreakdownTally *tally, uint32 combination, const ChunkEntry *entry)
{
	ByteBuffer *chunk = items_value(&tally->combinations, combination);
	uint32 capacity = chunk->capacity;

	chunk_append(chunk, entry);
	tally->chunk_bytes += chunk->capacity - capacity;
}

void
breakdown_tally_pack(BreakdownTally *tally, ByteBuffer *breakdown)
{
	if (tally->combinations.count == 0)
		return;

	PartSum sum = part_sum_begin(HEAP);

	for (uint32 i = 0; i < tally->combinations.count; i++)
	{
		Text chunk = buffer_text(items_value(&tally->combinations, i));

		if (chunk.length == 0)
			continue;
		totals_add_chunk(&sum.totals, chunk);
		part_sum_flush(&sum, items_text(&tally->combinations, i), breakdown);
	}
	part_sum_end(&sum);
	breakdown_tally_free(tally);
}

void
breakdown_tally_free(BreakdownTally *tally)
{
	for (uint32 i = 0; i < tally->combinations.count; i++)
		heap_free(((ByteBuffer *) items_value(&tally->combinations, i))->data);
	items_free(&tally->combinations);
	*tally = (BreakdownTally){0};
}
