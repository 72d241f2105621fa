/* Follows ranking.items, and keeps ranking._segment. */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "common/base/arrays.h"
#include "worker/catalog.h"
#include "worker/scoreboard.h"
#include "worker/worker.h"

#define PLAIN_PROFILE 0
#define MAX_ITEM_SETS ((int) (PG_UINT16_MAX / sizeof(uint32)))

typedef struct Segment
{
	uint32 items;
	bool listed; /* in ranking._segment */
} Segment;

static ItemTable segments; /* by name; entry n is set n + 1 */
static ItemTable profiles; /* by the bytes of the set numbers; the value is a SetList */

static uint32
enter_profile(const uint32 *sets, int count)
{
	Text bytes = {(const char *) sets, count * (int) sizeof(uint32)};
	uint32 profile = items_number(&profiles, bytes);
	SetList *list = items_value(&profiles, profile);

	if (list->sets == NULL)
		*list = (SetList){
			memcpy(MemoryContextAlloc(TopMemoryContext, bytes.length), sets, bytes.length), count};
	return profile;
}

void
catalog_init(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	items_init(&segments, sizeof(Segment));
	items_init(&profiles, sizeof(SetList));
	enter_profile((uint32[]){WHOLE_BOARD}, 1);
	MemoryContextSwitchTo(caller);
}

uint32
catalog_profile(uint32 item)
{
	/* Most boards have only the plain one, and this saves them a cache miss. */
	return profiles.count == 1 ? PLAIN_PROFILE : *(uint32 *) items_value(&ScoreboardItems, item);
}

SetList
catalog_sets(uint32 profile)
{
	return *(SetList *) items_value(&profiles, profile);
}

uint32
catalog_set_count(void)
{
	return segments.count + 1;
}

static Segment *
segment_of(uint32 set)
{
	return items_value(&segments, set - 1);
}

bool
catalog_set_has_items(uint32 set)
{
	return set == WHOLE_BOARD || segment_of(set)->items > 0;
}

Text
catalog_segment(uint32 set)
{
	return set == WHOLE_BOARD ? (Text){0} : items_text(&segments, set - 1);
}

static uint32
enter_segment(Datum name)
{
	return items_number(&segments, text_from_datum(name)) + 1;
}

static int
compare_sets(const void *a, const void *b)
{
	return (*(const uint32 *) a > *(const uint32 *) b) -
	       (*(const uint32 *) a < *(const uint32 *) b);
}

static uint32
profile_of_segments(Datum array)
{
	Datum *names;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &names, NULL,
	                  &count);
	if (count >= MAX_ITEM_SETS)
		elog(ERROR, "an item has too many segments");

	uint32 *sets = palloc((count + 1) * sizeof(uint32));

	sets[count] = WHOLE_BOARD;
	for (int i = 0; i < count; i++)
		sets[i] = enter_segment(names[i]);
	qsort(sets, count + 1, sizeof(uint32), compare_sets);
	return enter_profile(sets, (int) qunique(sets, count + 1, sizeof(uint32), compare_sets));
}

static void
count_members(uint32 profile, int change)
{
	SetList list = catalog_sets(profile);

	for (int i = 1; i < list.count; i++)
		segment_of(list.sets[i])->items += change;
}

/* Rows of item, hidden and segments. The last two are null for an item that is not in the table. */
static void
apply_rows(Rows rows)
{
	for (int64 i = 0; i < rows.count; i++)
	{
		Text name = text_from_datum(rows_datum(rows, i, 0));
		uint32 profile = rows_bool(rows, i, 1)   ? enter_profile((uint32[]){0}, 0)
		                 : rows_null(rows, i, 2) ? PLAIN_PROFILE
		                                         : profile_of_segments(rows_datum(rows, i, 2));
		uint32 item = items_number(&ScoreboardItems, name);
		uint32 *stored = items_value(&ScoreboardItems, item);

		if (*stored == profile)
			continue;
		count_members(*stored, -1);
		count_members(profile, 1);
		*stored = profile;
		scoreboard_touch(item);
	}
}

static void
list_segments(void)
{
	for (uint32 set = 1; set < catalog_set_count(); set++)
	{
		Segment *segment = segment_of(set);

		if (segment->items > 0 && !segment->listed)
			query_write("INSERT INTO ranking._segment VALUES ($1, $2)",
			            ARG_INT32(MyWorker->board->id), ARG_TEXT(catalog_segment(set)));
		else if (segment->items == 0 && segment->listed)
			query_write("DELETE FROM ranking._segment WHERE board_id = $1 AND name = $2",
			            ARG_INT32(MyWorker->board->id), ARG_TEXT(catalog_segment(set)));
		segment->listed = segment->items > 0;
	}
}

static void
note_listed_segments(void)
{
	Rows rows = query_read("SELECT name FROM ranking._segment WHERE board_id = $1",
	                       ARG_INT32(MyWorker->board->id));

	for (int64 i = 0; i < rows.count; i++)
		segment_of(enter_segment(rows_datum(rows, i, 0)))->listed = true;
}

/* Each step has its own snapshot. What changes in between is in the log, which is read afterwards.
 */
bool
catalog_load_some(void)
{
	static char *last_item;
	Rows rows =
		query_read("SELECT item, hidden, segments FROM ranking._item_copy"
	               " WHERE board = $1 AND item > $2 AND (hidden OR segments <> '{}')"
	               " ORDER BY item LIMIT 100000",
	               ARG_STRING(MyWorker->board->name), ARG_STRING(last_item ? last_item : ""));

	if (rows.count > 0)
	{
		apply_rows(rows);
		last_item = MemoryContextStrdup(TopMemoryContext, rows_string(rows, rows.count - 1, 0));
		return false;
	}
	note_listed_segments();
	list_segments();
	return true;
}

int64
catalog_drain(bool *changed)
{
	Rows rows = query_write(
		"WITH oldest AS ("
		"    SELECT id, sum(cardinality(items)) OVER (ORDER BY id) - cardinality(items) AS before"
		"      FROM ranking._item_change WHERE board_id = $1 ORDER BY id LIMIT 1000),"
		" taken AS ("
		"    DELETE FROM ranking._item_change"
		"     WHERE board_id = $1 AND id = ANY (ARRAY(SELECT id FROM oldest WHERE before < 10000))"
		"    RETURNING items)"
		" SELECT changed.item, i.hidden, i.segments"
		"   FROM taken, unnest(taken.items) changed (item) LEFT JOIN LATERAL ("
		"        SELECT hidden, segments FROM ranking._item_copy"
		"         WHERE board = $2 AND item = changed.item LIMIT 1) i ON true",
		ARG_INT32(MyWorker->board->id), ARG_STRING(MyWorker->board->name));

	*changed = rows.count > 0;
	apply_rows(rows);
	list_segments();

	Rows left = query_write("SELECT min(id) FROM ranking._item_change WHERE board_id = $1",
	                        ARG_INT32(MyWorker->board->id));

	return rows_null(left, 0, 0) ? PG_INT64_MAX : rows_int64(left, 0, 0);
}

int64
catalog_newest_change(void)
{
	return rows_int64(query_read("SELECT max(id) FROM ranking._item_change WHERE board_id = $1",
	                             ARG_INT32(MyWorker->board->id)),
	                  0, 0);
}
