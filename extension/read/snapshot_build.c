/* Computes a snapshot: the window's standings, less hidden items, and the members of segments. */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "common/storage/boards.h"
#include "common/storage/query.h"
#include "extension/read/snapshot.h"
#include "common/storage/standings.h"
#include "common/base/arrays.h"
#include "common/base/items.h"

#define ST_SORT sort_members
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef Text (*TextGetter)(const void *list, int64 number);

typedef struct Members
{
	uint64 *pairs;
	uint32 count;
	uint32 capacity;
} Members;

/* Sections live beside the snapshot; all else is scratch. */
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
remove_hidden(Standings *standings, const Board *board)
{
	Rows rows = query_read("SELECT item FROM ranking._item_copy WHERE board = $1 AND hidden",
	                       ARG_STRING(board->name));
	ItemTable hidden;
	int64 kept = 0;

	if (rows.count == 0)
		return;
	items_init(&hidden, 0);
	for (int64 i = 0; i < rows.count; i++)
		items_number(&hidden, text_from_datum(rows_datum(rows, i, 0)));

	/* Entries are numbered as they arrive, so the hidden ones come first. */
	uint32 hidden_count = hidden.count;

	for (int64 i = 0; i < standings->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (items_number(&hidden, standings->rows[i].item) >= hidden_count)
			standings->rows[kept++] = standings->rows[i];
	}
	standings->count = kept;
}

static void
add_member(Members *members, uint32 segment, int64 item)
{
	array_reserve(CurrentMemoryContext, members->pairs, members->capacity, members->count + 1);
	members->pairs[members->count++] = (uint64) segment << 32 | item;
}

static void
gather_members(Members *members, ItemTable *segments, const WindowSnapshot *snapshot,
               const Board *board)
{
	Rows rows = query_read("SELECT item, segments FROM ranking._item_copy"
	                       " WHERE board = $1 AND cardinality(segments) > 0",
	                       ARG_STRING(board->name));

	for (int64 i = 0; i < rows.count; i++)
	{
		int64 item =
			snapshot_find(snapshot, SECTION_ITEMS, text_from_datum(rows_datum(rows, i, 0)));
		Datum name;
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		if (item < 0)
			continue;

		ArrayIterator names =
			array_create_iterator(DatumGetArrayTypeP(rows_datum(rows, i, 1)), 0, NULL);

		while (array_iterate(names, &name, &isnull))
			if (!isnull)
				add_member(members, items_number(segments, text_from_datum(name)), item);
		array_free_iterator(names);
	}
}

static void
add_segments(WindowSnapshot *snapshot, const Board *board)
{
	Members members = {.pairs = palloc(sizeof(uint64)), .capacity = 1};
	ItemTable segments;
	Size distinct = 0;

	items_init(&segments, 0);
	if (board != NULL && snapshot->header.has_segments)
		gather_members(&members, &segments, snapshot, board);
	add_list(snapshot, SECTION_SEGMENTS, &segments, segments.count, table_item);

	/* An item may name a segment twice. */
	sort_members(members.pairs, members.count);
	for (Size i = 0; i < members.count; i++)
		if (i == 0 || members.pairs[i] != members.pairs[i - 1])
			members.pairs[distinct++] = members.pairs[i];
	memcpy(add_section(snapshot, SECTION_MEMBERS, distinct * sizeof(uint64)), members.pairs,
	       distinct * sizeof(uint64));
}

void
snapshot_build(WindowSnapshot *snapshot, int32 board_id, Window window)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "ranking snapshot scratch",
	                                              ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const Board *board = board_load(board_id);
	Standings standings = {0};

	/* A board whose creation is not committed has counted nothing. */
	if (board != NULL)
	{
		standings = standings_compute(board, window);
		remove_hidden(&standings, board);
		standings_sort(&standings, standings.count);
	}

	double *scores = add_section(snapshot, SECTION_SCORES, standings.count * sizeof(double));

	for (int64 i = 0; i < standings.count; i++)
		scores[i] = standings.rows[i].score;
	add_list(snapshot, SECTION_ITEMS, standings.rows, standings.count, standing_item);
	add_segments(snapshot, board);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
