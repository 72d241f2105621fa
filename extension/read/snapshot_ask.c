/* Answers questions from a snapshot. */
#include "postgres.h"

#include "miscadmin.h"

#include "common/base/items.h"
#include "extension/read/snapshot.h"

/*
 * The part of a snapshot that a question is about: all of it, or one segment. Positions count from
 * 0.
 */
typedef struct SnapshotPart
{
	const WindowSnapshot *snapshot;
	bool whole;
	uint64 segment; /* its number, shifted as in a member */
	const uint64 *members;
	int64 size;
} SnapshotPart;

static Text
list_text(const WindowSnapshot *snapshot, Section list, int64 number)
{
	const uint64 *offsets = snapshot->sections[list + LIST_OFFSETS];
	const char *bytes = snapshot->sections[list + LIST_BYTES];

	return (Text){bytes + offsets[number], (int) (offsets[number + 1] - offsets[number])};
}

int64
snapshot_find(const WindowSnapshot *snapshot, Section list, Text text)
{
	const uint32 *index = snapshot->sections[list + LIST_INDEX];
	uint64 mask = snapshot->header.bytes[list + LIST_INDEX] / sizeof(uint32) - 1;

	if (text.data == NULL)
		return -1;
	for (uint64 i = item_hash(text) & mask; index[i] != 0; i = (i + 1) & mask)
		if (text_equal(list_text(snapshot, list, index[i] - 1), text))
			return index[i] - 1;
	return -1;
}

static int64
members_below(const uint64 *members, int64 count, uint64 member)
{
	int64 low = 0;

	while (low < count)
	{
		int64 middle = (low + count) / 2;

		if (members[middle] < member)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static SnapshotPart
part_of(const WindowSnapshot *snapshot, Text segment)
{
	SnapshotPart part = {.snapshot = snapshot, .whole = segment.data == NULL};
	int64 number = snapshot_find(snapshot, SECTION_SEGMENTS, segment);

	if (part.whole)
		part.size = (int64) (snapshot->header.bytes[SECTION_SCORES] / sizeof(double));
	else if (number >= 0)
	{
		const uint64 *all = snapshot->sections[SECTION_MEMBERS];
		int64 count = (int64) (snapshot->header.bytes[SECTION_MEMBERS] / sizeof(uint64));

		part.segment = (uint64) number << 32;
		int64 first = members_below(all, count, part.segment);

		part.members = all + first;
		part.size = members_below(all, count, (uint64) (number + 1) << 32) - first;
	}
	return part;
}

static int64
item_at(const SnapshotPart *part, int64 position)
{
	return part->whole ? position : (uint32) part->members[position];
}

static double
score_at(const SnapshotPart *part, int64 position)
{
	const double *scores = part->snapshot->sections[SECTION_SCORES];

	return scores[item_at(part, position)];
}

/* Returns -1 if the item is not ranked in this part. */
static int64
position_of(const SnapshotPart *part, Text item)
{
	int64 number = snapshot_find(part->snapshot, SECTION_ITEMS, item);

	if (part->whole || number < 0)
		return number;

	int64 position = members_below(part->members, part->size, part->segment | number);

	return position < part->size && item_at(part, position) == number ? position : -1;
}

static int64
rank_at(const SnapshotPart *part, int64 position)
{
	double score = score_at(part, position);
	int64 low = 0;

	while (low < position)
	{
		int64 middle = (low + position) / 2;

		if (score_at(part, middle) > score)
			low = middle + 1;
		else
			position = middle;
	}
	return low + 1;
}

static void
answer_range(RankingAnswer *answer, const SnapshotPart *part, int64 first, int64 end)
{
	answer_allocate(answer, Max(0, Min(end, part->size) - first));
	for (int64 i = 0; i < answer->count; i++)
	{
		Entry *entry = &answer->entries[i];

		entry->item = list_text(part->snapshot, SECTION_ITEMS, item_at(part, first + i));
		entry->score = score_at(part, first + i);
		if (i > 0)
			entry_follow(entry, entry - 1);
		else
		{
			entry->place = first + 1;
			entry->rank = rank_at(part, first);
		}
	}
}

static void
answer_items(RankingAnswer *answer, const SnapshotPart *part, RankingQuestion question)
{
	answer_unranked(answer, question);
	for (int64 i = 0; i < question.count; i++)
	{
		Entry *entry = &answer->entries[i];
		int64 position = position_of(part, question.items[i]);

		CHECK_FOR_INTERRUPTS();
		if (position < 0)
			continue;
		entry->place = position + 1;
		entry->rank = rank_at(part, position);
		entry->score = score_at(part, position);
	}
}

RankingAnswer
snapshot_ask(const WindowSnapshot *snapshot, Text segment, RankingQuestion question)
{
	SnapshotPart part = part_of(snapshot, segment);
	RankingAnswer answer = {.size = part.size, .sequence = snapshot->header.sequence};

	if (question.kind == ASK_PAGE)
		answer_range(&answer, &part, question.skip, question.skip + question.count);
	else if (question.kind == ASK_AROUND)
	{
		int64 at = position_of(&part, question.items[0]);

		if (at >= 0)
			answer_range(&answer, &part, Max(0, at - question.count), at + question.count + 1);
	}
	else
		answer_items(&answer, &part, question);
	return answer;
}
