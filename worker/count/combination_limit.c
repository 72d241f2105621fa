/* Remembers the combinations of the days that are being counted in, as hashes. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/hash_set.h"
#include "common/scoring/breakdown.h"
#include "common/scoring/combination.h"
#include "common/storage/combinations.h"
#include "worker/count/combination_limit.h"

/* The days that were used longest ago are forgotten when together they take more than this. */
#define REMEMBERED_BYTES (8 * 1024 * 1024)

typedef struct DayCombinations
{
	const Board *board;
	TimestampTz start;
	hash_set_hash *known;
	int32 stored;

	/* Those that name a dropped attribute are left out, so that dropping it makes room at once. */
	int32 current;
} DayCombinations;

struct CombinationLimit
{
	Worker *worker;
	MemoryContext context;
	List *days;        /* of DayCombinations, the most recently used last */
	List *overflowed;  /* the dates, as integers, whose overflow this worker has saved */
	Overflow overflow; /* the latest */
};

CombinationLimit *
combination_limit_create(Worker *worker)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "ranking combinations", ALLOCSET_SMALL_SIZES);
	CombinationLimit *limit = MemoryContextAlloc(context, sizeof(CombinationLimit));

	*limit = (CombinationLimit){worker, context, .overflow = overflow_load_latest(worker->board)};
	return limit;
}

static void
remember(Text combination, void *context)
{
	DayCombinations *day = context;
	bool found;

	hash_set_insert(day->known, item_hash(combination), &found);
	day->stored++;
	day->current += combination_is_current(day->board, combination);
}

static void
forget_old_days(CombinationLimit *limit)
{
	Size bytes = 0;

	for (int i = list_length(limit->days) - 1; i >= 0; i--)
	{
		DayCombinations *day = list_nth(limit->days, i);

		if (bytes < REMEMBERED_BYTES)
			bytes += day->known->size * sizeof(HashSetMember);
		else
		{
			limit->days = list_delete_nth_cell(limit->days, i);
			hash_set_destroy(day->known);
			pfree(day);
		}
	}
}

static DayCombinations *
find_day(CombinationLimit *limit, TimestampTz start)
{
	DayCombinations *day = NULL;
	ListCell *cell;

	foreach (cell, limit->days)
		if (((DayCombinations *) lfirst(cell))->start == start)
		{
			day = lfirst(cell);
			limit->days = foreach_delete_current(limit->days, cell);
		}
	if (day == NULL)
	{
		forget_old_days(limit);
		day = MemoryContextAlloc(limit->context, sizeof(DayCombinations));
		*day = (DayCombinations){limit->worker->board, start,
		                         hash_set_create(limit->context, 64, NULL)};
		combinations_visit(day->board, start, remember, day);
	}

	MemoryContext caller = MemoryContextSwitchTo(limit->context);

	limit->days = lappend(limit->days, day);
	MemoryContextSwitchTo(caller);
	return day;
}

/* The distinct values of each attribute, whose id is their tag. */
typedef struct ValueCensus
{
	ItemTable values;
	uint32 counts[PG_UINT8_MAX + 1];
} ValueCensus;

static void
count_values(Text combination, void *context)
{
	ValueCensus *census = context;
	int id;
	Text value;

	while (combination_next(&combination, &id, &value))
	{
		uint64 hash = item_hash(value);
		uint32 known = census->values.count;

		census->counts[id] +=
			items_enter(&census->values, (Text){(char *) &hash, sizeof(hash)}, id, hash) == known;
	}
}

static int
attribute_with_most_values(const Board *board, TimestampTz day)
{
	ValueCensus census = {0};
	int most = board->attributes[0].id;

	items_init(&census.values, 0);
	combinations_visit(board, day, count_values, &census);
	for (int i = 1; i < board->attribute_count; i++)
		if (census.counts[board->attributes[i].id] > census.counts[most])
			most = board->attributes[i].id;
	items_free(&census.values);
	return most;
}

static DateADT
date_of(const Board *board, TimestampTz day)
{
	return window_date(board->zone, window_at(board->zone, PERIOD_DAY, day));
}

static void
note_overflow(CombinationLimit *limit, TimestampTz day)
{
	const Board *board = limit->worker->board;

	if (list_member_int(limit->overflowed, date_of(board, day)))
		return;
	limit->overflow = (Overflow){day, attribute_with_most_values(board, day), clock_now()};
	overflow_save(board, limit->overflow);

	MemoryContext caller = MemoryContextSwitchTo(limit->context);

	limit->overflowed = lappend_int(limit->overflowed, date_of(board, day));
	MemoryContextSwitchTo(caller);
	combination_limit_report(limit);
}

/*
 * Dropping an attribute makes room, but not for the combinations that were turned away with it.
 * Refunds and changed rows bring those again, and would take back what was never counted.
 */
static bool
has_room(const DayCombinations *day, Text combination)
{
	return day->stored < MAX_DAY_COMBINATIONS ||
	       (day->current < MAX_DAY_COMBINATIONS && combination_is_current(day->board, combination));
}

/* Returns whether it removed any part. Those that stay are moved up within the same memory. */
static bool
admit_parts(DayCombinations *day, Text *breakdown, ByteBuffer *added)
{
	BreakdownReader reader = breakdown_open(*breakdown);
	char *end = (char *) reader.next;
	BreakdownPart part;

	for (const uint8 *start = reader.next; breakdown_next(&reader, &part); start = reader.next)
	{
		if (hash_set_lookup(day->known, item_hash(part.combination)) == NULL)
		{
			if (!has_room(day, part.combination))
				continue;
			remember(part.combination, day);
			combinations_append(added, part.combination);
		}
		if (end != (const char *) start)
			memmove(end, start, reader.next - start);
		end += reader.next - start;
	}
	breakdown->length = (int) (end - breakdown->data);
	return end != (const char *) reader.end;
}

static void
admit(CombinationLimit *limit, WindowCounts *counts)
{
	const Board *board = limit->worker->board;
	DayCombinations *day = find_day(limit, window_at(board->zone, PERIOD_DAY, counts->start).start);
	ByteBuffer added = {CurrentMemoryContext};
	int32 known_before = day->stored;
	bool overflows = admit_parts(day, &counts->breakdown, &added);

	if (added.length > 0)
		combinations_save(board, day->start, known_before, buffer_text(&added));
	array_free(added.context, added.data);
	if (overflows && day->current >= MAX_DAY_COMBINATIONS)
		note_overflow(limit, day->start);
}

static int
compare_starts(const ListCell *first, const ListCell *second)
{
	const WindowCounts *a = lfirst(first);
	const WindowCounts *b = lfirst(second);

	return (a->start > b->start) - (a->start < b->start);
}

/* The counts are taken in order of time, so that no day is loaded twice for one batch. */
void
combination_limit_apply(CombinationLimit *limit, Batch *batch)
{
	ListCell *cell;

	if (limit->worker->board->attribute_count == 0)
		return;
	list_sort(batch->windows, compare_starts);
	foreach (cell, batch->windows)
		if (((WindowCounts *) lfirst(cell))->breakdown.length > 0)
			admit(limit, lfirst(cell));
}

void *
combination_limit_full_day(CombinationLimit *limit, TimestampTz day)
{
	if (limit->worker->board->attribute_count == 0)
		return NULL;

	DayCombinations *found = find_day(limit, day);

	return found->stored >= MAX_DAY_COMBINATIONS ? found : NULL;
}

bool
combination_is_admitted(void *full_day, Text combination)
{
	return hash_set_lookup(((DayCombinations *) full_day)->known, item_hash(combination)) != NULL;
}

void
combination_limit_report(CombinationLimit *limit)
{
	const Board *board = limit->worker->board;
	const Attribute *attribute = board_attribute(board, limit->overflow.attribute_id);
	struct pg_tm tm;

	if (attribute == NULL || clock_now() - limit->overflow.noticed_at >= USECS_PER_DAY)
	{
		trouble_clear(limit->worker, TROUBLE_OVERFLOW);
		return;
	}
	local_time(board->zone, limit->overflow.day, &tm);
	trouble_report(
		limit->worker, TROUBLE_OVERFLOW,
		"%04d-%02d-%02d has more than %d combinations of attribute values, so new ones count on the whole board only: attribute \"%s\" has the most values; give it fewer, or call ranking.drop_attribute",
		tm.tm_year, tm.tm_mon, tm.tm_mday, MAX_DAY_COMBINATIONS, attribute->name);
}
