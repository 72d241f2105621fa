/* Computes a snapshot: the window's standings, less hidden items, and the members of segments. */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "common/base/arrays.h"
#include "common/base/items.h"
#include "common/storage/boards.h"
#include "common/storage/segments.h"
#include "common/storage/standings.h"
#include "extension/read/shown.h"
#include "extension/read/snapshot.h"

#define ST_SORT sort_members
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef Text (*TextGetter)(const void *list, int64 number);

/* Gathers a snapshot's SECTION_MEMBERS and the names of its segments. */
typedef struct Members
{
	const WindowSnapshot *snapshot;
	ItemTable segments;
	uint64 *pairs;
	uint32 count;
	uint32 capacity;
} Members;

/*
 * Sections are allocated in the snapshot's own memory context, as the current one is deleted after
 * the build.
 */
static void *
add_section(WindowSnapshot *snapshot, int section, Size bytes)
{
	void *data = MemoryContextAllocExtended(GetMemoryChunkContext(snapshot), bytes,
	                                        MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

	snapshot->sections[section] = data;
	snapshot->header.bytes[section] = bytes;
	return data;
}

static void
add_list(WindowSnapshot *snapshot, Section section, const void *list, int64 count, TextGetter get)
{
	uint64 *offsets = add_section(snapshot, section + LIST_OFFSETS, (count + 1) * sizeof(uint64));

	for (int64 i = 0; i < count; i++)
		offsets[i + 1] = offsets[i] + get(list, i).length;

	uint64 mask = pg_nextpower2_64(count + count / 2 + 1) - 1;
	char *bytes = add_section(snapshot, section + LIST_BYTES, offsets[count]);
	uint32 *index = add_section(snapshot, section + LIST_INDEX, (mask + 1) * sizeof(uint32));

	for (int64 i = 0; i < count; i++)
	{
		Text text = get(list, i);
		uint64 slot = item_hash(text) & mask;

		CHECK_FOR_INTERRUPTS();
		memcpy(bytes + offsets[i], text.data, text.length);
		while (index[slot] != 0)
			slot = (slot + 1) & mask;
		index[slot] = i + 1;
	}
}

static Text
standing_item(const void *rows, int64 number)
{
	return ((const Standing *) rows)[number].item;
}

static Text
table_item(const void *table, int64 number)
{
	return items_text(table, number);
}

static void
add_member(const StoredItem *item, void *context)
{
	Members *members = context;
	int64 number = snapshot_find(members->snapshot, SECTION_ITEMS, item->item);

	for (int i = 0; number >= 0 && i < item->segment_count; i++)
	{
		uint64 segment = items_number(&members->segments, item->segments[i]);

		array_reserve(CurrentMemoryContext, members->pairs, members->capacity, members->count + 1);
		members->pairs[members->count++] = segment << 32 | number;
	}
}

static void
add_segments(WindowSnapshot *snapshot, const RankingList *list)
{
	Members members = {.snapshot = snapshot, .pairs = palloc(sizeof(uint64)), .capacity = 1};
	Size distinct = 0;

	items_init(&members.segments, 0);
	if (list != NULL && snapshot->header.has_segments)
		stored_items_visit_members(list, add_member, &members);
	add_list(snapshot, SECTION_SEGMENTS, &members.segments, members.segments.count, table_item);

	/* An item may name a segment twice. */
	sort_members(members.pairs, members.count);
	for (Size i = 0; i < members.count; i++)
		if (i == 0 || members.pairs[i] != members.pairs[i - 1])
			members.pairs[distinct++] = members.pairs[i];
	memcpy(add_section(snapshot, SECTION_MEMBERS, distinct * sizeof(uint64)), members.pairs,
	       distinct * sizeof(uint64));
}

void
snapshot_build(WindowSnapshot *snapshot, RankingId ranking)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "ranking snapshot scratch",
	                                              ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const Board *board = board_load(ranking.list->board->id);
	const Audience *audience = ranking.list->named_audience;
	Standings standings = {0};

	/* A board or list whose creation is not committed ranks nothing. */
	ranking.list = board != NULL ? list_with_id(board, ranking.list->id) : NULL;
	if (ranking.list != NULL)
	{
		ranking.list = list_for_audience(ranking.list, audience);
		standings = shown_standings(&(Ranking){ranking});
		standings_sort(&standings, standings.count);
	}

	double *scores = add_section(snapshot, SECTION_SCORES, standings.count * sizeof(double));

	for (int64 i = 0; i < standings.count; i++)
		scores[i] = standings.rows[i].score;
	add_list(snapshot, SECTION_ITEMS, standings.rows, standings.count, standing_item);
	add_segments(snapshot, ranking.list);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
