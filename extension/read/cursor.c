/*
 * Each chunk overlaps the one before by a row. If that shows that the ranking has moved, the cursor
 * reads again from the top, twice as deep so that the work stays linear, and skips what it has
 * seen.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "extension/read/cursor.h"
#include "common/base/items.h"

#define MIN_CHUNK 128
#define MAX_CHUNK 5000

struct Cursor
{
	Ranking ranking;
	Usage *usage;
	MemoryContext context;
	MemoryContext chunk_context; /* a child of context */
	Answer chunk;
	int64 position; /* in the chunk */
	bool at_once;   /* the first chunk was everything, so no item need be remembered */
	ItemTable seen;
	Entry last;
};

/* The place at which the chunk ends. */
static int64
depth_of(const Answer *chunk)
{
	return chunk->count > 0 ? chunk->entries[chunk->count - 1].place : chunk->size;
}

/* Returns the context of the chunk before, for the caller to delete. */
static MemoryContext
read_chunk(Cursor *cursor, int64 skip, int64 count)
{
	MemoryContext previous = cursor->chunk_context;

	cursor->chunk_context =
		AllocSetContextCreate(cursor->context, "ranking chunk", ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(cursor->chunk_context);

	cursor->chunk = ranking_page(&cursor->ranking, skip, count);
	cursor->position = 0;
	usage_add(cursor->usage, &cursor->chunk);
	MemoryContextSwitchTo(caller);
	return previous;
}

static bool
continues(const Answer *before, const Answer *chunk)
{
	const Entry *boundary = &before->entries[before->count - 1];

	return chunk->count > 0 && chunk->sequence == before->sequence && chunk->size == before->size &&
	       chunk->entries[0].score == boundary->score &&
	       text_equal(chunk->entries[0].item, boundary->item);
}

static void
read_on(Cursor *cursor)
{
	Answer before = cursor->chunk;
	int64 depth = depth_of(&before);
	MemoryContext old = read_chunk(cursor, depth - 1, Min(MIN_CHUNK + depth / 3, MAX_CHUNK));
	bool moved = !continues(&before, &cursor->chunk);

	MemoryContextDelete(old);
	if (moved)
		MemoryContextDelete(read_chunk(cursor, 0, 2 * depth + MIN_CHUNK));
}

Cursor *
cursor_open(const Ranking *ranking, int64 first_chunk, Usage *usage)
{
	Cursor *cursor = palloc0(sizeof(Cursor));

	cursor->ranking = *ranking;
	cursor->usage = usage;
	cursor->context = CurrentMemoryContext;
	read_chunk(cursor, 0, Max(first_chunk, 1));
	cursor->at_once = cursor->chunk.count == cursor->chunk.size;
	if (!cursor->at_once)
		items_init(&cursor->seen, 0);
	return cursor;
}

static bool
is_news(Cursor *cursor, Text item)
{
	uint32 known = cursor->seen.count;

	return cursor->at_once || items_number(&cursor->seen, item) == known;
}

const Entry *
cursor_next(Cursor *cursor)
{
	for (;;)
	{
		while (cursor->position < cursor->chunk.count)
		{
			Entry entry = cursor->chunk.entries[cursor->position++];

			if (!is_news(cursor, entry.item))
				continue;
			if (cursor->last.place > 0)
				entry_follow(&entry, &cursor->last);
			cursor->last = entry;
			return &cursor->last;
		}
		if (depth_of(&cursor->chunk) >= cursor->chunk.size)
			return NULL;
		CHECK_FOR_INTERRUPTS();
		read_on(cursor);
	}
}
