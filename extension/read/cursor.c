/*
 * Reads a ranking a page at a time. Each page overlaps the one before by a row. If that row shows
 * that the ranking has changed, the cursor reads again from the top and skips the items that it has
 * returned. It then reads twice as deep, so that the total work stays linear.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/base/items.h"
#include "extension/read/cursor.h"

#define MIN_PAGE 128
#define MAX_PAGE 5000

struct RankingCursor
{
	Ranking ranking;
	ReadCounts *usage;
	MemoryContext context;
	MemoryContext page_context; /* a child of context */
	RankingAnswer page;
	int64 position; /* in the page */
	bool at_once;   /* the first page was everything, so no item need be remembered */
	ItemTable seen;
	Entry last;
};

/* Returns the place of the page's last row. */
static int64
depth_of(const RankingAnswer *page)
{
	return page->count > 0 ? page->entries[page->count - 1].place : page->size;
}

/* Returns the memory context of the previous page, which the caller must delete. */
static MemoryContext
read_page(RankingCursor *cursor, int64 skip, int64 count)
{
	MemoryContext previous = cursor->page_context;

	cursor->page_context =
		AllocSetContextCreate(cursor->context, "ranking page", ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(cursor->page_context);

	cursor->page = ranking_page(&cursor->ranking, skip, count);
	cursor->position = 0;
	usage_add(cursor->usage, &cursor->page);
	MemoryContextSwitchTo(caller);
	return previous;
}

static bool
continues(const RankingAnswer *before, const RankingAnswer *page)
{
	const Entry *boundary = &before->entries[before->count - 1];

	return page->count > 0 && page->sequence == before->sequence && page->size == before->size &&
	       page->entries[0].score == boundary->score &&
	       text_equal(page->entries[0].item, boundary->item);
}

static void
read_next_page(RankingCursor *cursor)
{
	RankingAnswer before = cursor->page;
	int64 depth = depth_of(&before);
	MemoryContext old = read_page(cursor, depth - 1, Min(MIN_PAGE + depth / 3, MAX_PAGE));
	bool moved = !continues(&before, &cursor->page);

	MemoryContextDelete(old);
	if (moved)
		MemoryContextDelete(read_page(cursor, 0, 2 * depth + MIN_PAGE));
}

RankingCursor *
cursor_open(const Ranking *ranking, int64 first_page, ReadCounts *usage)
{
	RankingCursor *cursor = palloc0(sizeof(RankingCursor));

	cursor->ranking = *ranking;
	cursor->usage = usage;
	cursor->context = CurrentMemoryContext;
	read_page(cursor, 0, Max(first_page, 1));
	cursor->at_once = cursor->page.count == cursor->page.size;
	if (!cursor->at_once)
		items_init(&cursor->seen, 0);
	return cursor;
}

static bool
is_unseen(RankingCursor *cursor, Text item)
{
	uint32 known = cursor->seen.count;

	return cursor->at_once || items_number(&cursor->seen, item) == known;
}

const Entry *
cursor_next(RankingCursor *cursor)
{
	for (;;)
	{
		while (cursor->position < cursor->page.count)
		{
			Entry entry = cursor->page.entries[cursor->position++];

			if (!is_unseen(cursor, entry.item))
				continue;
			if (cursor->last.place > 0)
				entry_follow(&entry, &cursor->last);
			cursor->last = entry;
			return &cursor->last;
		}
		if (depth_of(&cursor->page) >= cursor->page.size)
			return NULL;
		CHECK_FOR_INTERRUPTS();
		read_next_page(cursor);
	}
}
