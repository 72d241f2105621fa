/* Keeps recent pages in the backend, since a round trip to Redis costs more than an index scan. */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "common/storage/shared.h"
#include "extension/read/ranking.h"

#define CACHED_PAGES 64
#define CACHED_PAGE_ROWS 1200

/*
 * A page is served this long even if Redis changes. Asking after each change would mean waiting
 * behind the worker's writes.
 */
#define PAGE_LIFE_US 50000

/*
 * A page is never served once any of this has changed. Keys are compared with memcmp, so the struct
 * must have no padding.
 */
typedef struct PageKey
{
	int32 board_id;
	int32 list_id;
	uint64 audience;
	int64 period;
	TimestampTz start;
	int64 skip;
	int32 count;
	int32 segment_length; /* -1 for the whole board */
	uint64 id_seed;
	int64 revision;
	uint64 syncs;
} PageKey;

typedef struct CachedPage
{
	PageKey key;
	TimestampTz asked_at;
	char segment[MAX_ITEM_BYTES];
	RankingAnswer answer;
	Size bytes;
	Entry entries[FLEXIBLE_ARRAY_MEMBER]; /* followed by their items */
} CachedPage;

static CachedPage *pages[CACHED_PAGES];

static PageKey
page_key(const Ranking *ranking, BoardSlot *slot, int64 skip, int64 count)
{
	return (PageKey){
		.board_id = ranking->id.list->board->id,
		.list_id = ranking->id.list->id,
		.audience = named_audience_hash(ranking->id.list),
		.period = ranking->id.window.period,
		.start = ranking->id.window.start,
		.skip = skip,
		.count = (int32) count,
		.segment_length = ranking->segment.data ? ranking->segment.length : -1,
		.id_seed = ranking->id.list->board->id_seed,
		.revision = ranking->id.list->board->revision,
		.syncs = slot ? pg_atomic_read_u64(&slot->sync_answered) : 0,
	};
}

/*
 * The hash leaves out the fields that change over time, so a page's next version replaces the last.
 */
static CachedPage **
page_place(const PageKey *key, Text segment)
{
	uint32 hash = hash_bytes((const uint8 *) key, offsetof(PageKey, id_seed));

	if (segment.data)
		hash ^= hash_bytes((const uint8 *) segment.data, segment.length);
	return &pages[hash % CACHED_PAGES];
}

static bool
page_matches(const CachedPage *page, const PageKey *key, Text segment)
{
	return page != NULL && memcmp(&page->key, key, sizeof(PageKey)) == 0 &&
	       (!segment.data || memcmp(page->segment, segment.data, segment.length) == 0);
}

static bool
page_is_recent(const CachedPage *page, TimestampTz now)
{
	return now >= page->asked_at && now < page->asked_at + PAGE_LIFE_US;
}

static CachedPage *
page_make(RankingAnswer answer)
{
	Size bytes = answer.count * sizeof(Entry);

	for (int i = 0; i < answer.count; i++)
		bytes += answer.entries[i].item.length;

	CachedPage *page = MemoryContextAlloc(TopMemoryContext, offsetof(CachedPage, entries) + bytes);
	char *next = (char *) &page->entries[answer.count];

	for (int i = 0; i < answer.count; i++)
	{
		Text item = answer.entries[i].item;

		page->entries[i] = answer.entries[i];
		page->entries[i].item.data = memcpy(next, item.data, item.length);
		next += item.length;
	}
	page->answer = answer;
	page->bytes = bytes;
	return page;
}

/* Returns a copy, since the cached page may be replaced while a scan is still reading it. */
static RankingAnswer
page_answer(const CachedPage *page)
{
	RankingAnswer answer = page->answer;
	char *copy = memcpy(palloc(page->bytes), page->entries, page->bytes);

	answer.entries = (Entry *) copy;
	for (int i = 0; i < answer.count; i++)
		answer.entries[i].item.data = copy + (page->entries[i].item.data - (char *) page->entries);
	return answer;
}

RankingAnswer
ranking_page(const Ranking *ranking, int64 skip, int64 count)
{
	RankingQuestion question = {.kind = ASK_PAGE, .skip = skip, .count = count};
	BoardSlot *slot = slot_find(ranking->id.list->board->id);
	Text segment = ranking->segment;

	/* A paused board can't be synced, so it must show a change to ranking.items at once. */
	if (count > CACHED_PAGE_ROWS || !ranking->id.list->board->active)
		return ranking_ask(ranking, question);

	PageKey key = page_key(ranking, slot, skip, count);
	CachedPage **place = page_place(&key, segment);
	TimestampTz now = GetCurrentTimestamp();

	if (!page_matches(*place, &key, segment) || !page_is_recent(*place, now))
	{
		CachedPage *page = page_make(ranking_ask(ranking, question));

		page->key = key;
		page->asked_at = now;
		if (segment.data)
			memcpy(page->segment, segment.data, segment.length);
		if (*place)
			pfree(*place);
		*place = page;
	}
	return page_answer(*place);
}
