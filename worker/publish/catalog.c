/* Follows ranking.items, and keeps ranking._segment. */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/memutils.h"

#include "common/base/packing.h"
#include "worker/publish/catalog.h"

/*
 * Freeing visits every profile, so it waits until this many, and a quarter of all, may be unused.
 */
#define SPARE_PROFILES 256

/* The values in the two dictionaries. */
typedef struct Profile
{
	uint32 items; /* not counted for the plain profile */
} Profile;

typedef struct Segment
{
	uint64 serial;
	uint32 items;    /* that are not hidden */
	uint32 profiles; /* that name it, whether or not they have items */
	bool listed;     /* in ranking._segment */
} Segment;

static Profile *
profile_at(const Catalog *catalog, uint32 profile)
{
	return dictionary_value(&catalog->profiles, profile);
}

static Segment *
segment_at(const Catalog *catalog, uint32 set)
{
	return dictionary_value(&catalog->sets, set);
}

static uint32
enter_segment(Catalog *catalog, Text name)
{
	uint32 set = dictionary_find(&catalog->sets, name);

	if (set == NOT_IN_DICTIONARY)
	{
		set = dictionary_add(&catalog->sets, name);
		segment_at(catalog, set)->serial = ++catalog->last_set_serial;
	}
	return set;
}

static uint32
enter_profile(Catalog *catalog, const uint32 *sets, int count)
{
	Text bytes = {(const char *) sets, count * (int) sizeof(uint32)};
	uint32 profile = dictionary_find(&catalog->profiles, bytes);

	if (profile != NOT_IN_DICTIONARY)
		return profile;
	for (int i = 0; i < count; i++)
		segment_at(catalog, sets[i])->profiles++;
	return dictionary_add(&catalog->profiles, bytes);
}

static void
start_item_table(Catalog *catalog)
{
	MemoryContext context =
		AllocSetContextCreate(catalog->context, "ranking items", ALLOCSET_DEFAULT_SIZES);

	items_init_in(&catalog->items, context, sizeof(uint32));
}

Catalog *
catalog_create(Worker *worker, const RankingList *list)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "ranking catalog", ALLOCSET_DEFAULT_SIZES);
	Catalog *catalog = MemoryContextAlloc(context, sizeof(Catalog));

	*catalog = (Catalog){.worker = worker,
	                     .context = context,
	                     .list_id = list->id,
	                     .name = MemoryContextStrdup(context, list->name),
	                     .loaded_to = MemoryContextStrdup(context, "")};
	start_item_table(catalog);
	dictionary_init(&catalog->profiles, context, sizeof(Profile));
	dictionary_init(&catalog->sets, context, sizeof(Segment));

	/* The whole board takes number 0, under a name that no segment can have: one zero byte. */
	enter_segment(catalog, (Text){"", 1});
	enter_profile(catalog, (uint32[]){WHOLE_BOARD}, 1);
	return catalog;
}

uint32
catalog_set_count(const Catalog *catalog)
{
	return catalog->sets.end;
}

bool
catalog_set_has_items(const Catalog *catalog, uint32 set)
{
	return set == WHOLE_BOARD ? catalog->kind == NULL : segment_at(catalog, set)->items > 0;
}

uint64
catalog_set_serial(const Catalog *catalog, uint32 set)
{
	return segment_at(catalog, set)->serial;
}

Text
catalog_segment(const Catalog *catalog, uint32 set)
{
	Text name = dictionary_text(&catalog->sets, set);
	int skipped = catalog->kind != NULL || set == WHOLE_BOARD ? (int) strlen(name.data) + 1 : 0;

	return skipped < name.length ? (Text){name.data + skipped, name.length - skipped} : (Text){0};
}

const char *
catalog_audience(const Catalog *catalog, uint32 set)
{
	return catalog->kind != NULL ? dictionary_text(&catalog->sets, set).data : "";
}

static int
compare_sets(const void *a, const void *b)
{
	return (*(const uint32 *) a > *(const uint32 *) b) -
	       (*(const uint32 *) a < *(const uint32 *) b);
}

static uint32
profile_for(Catalog *catalog, const StoredItem *item)
{
	if (item->hidden)
		return enter_profile(catalog, (uint32[]){0}, 0);

	int count = item->segment_count + 1;
	uint32 *sets = palloc(count * sizeof(uint32));

	sets[0] = WHOLE_BOARD;
	for (int i = 1; i < count; i++)
		sets[i] = enter_segment(catalog, item->segments[i - 1]);
	qsort(sets, count, sizeof(uint32), compare_sets);
	return enter_profile(catalog, sets, (int) qunique(sets, count, sizeof(uint32), compare_sets));
}

uint32
catalog_audience_profile(Catalog *catalog, const char *audience, const Catalog *base,
                         uint32 base_profile)
{
	SetList list = catalog_sets(base, base_profile);
	uint32 *sets = palloc(list.count * sizeof(uint32));
	ByteBuffer name = {CurrentMemoryContext};

	for (int i = 0; i < list.count; i++)
	{
		Text segment = catalog_segment(base, list.sets[i]);

		name.length = 0;
		buffer_add(&name, audience, strlen(audience) + 1);
		buffer_add(&name, segment.data, segment.length);
		sets[i] = enter_segment(catalog, buffer_text(&name));
	}
	qsort(sets, list.count, sizeof(uint32), compare_sets);

	uint32 profile = enter_profile(catalog, sets, list.count);

	array_free(name.context, name.data);
	pfree(sets);
	return profile;
}

static void
plan_listing(Catalog *catalog, uint32 set)
{
	MemoryContext caller = MemoryContextSwitchTo(catalog->context);

	catalog->sets_to_list = lappend_int(catalog->sets_to_list, (int) set);
	MemoryContextSwitchTo(caller);
}

/* Counts an item into a profile and its segments, or out of them if change is -1. */
static void
count_item(Catalog *catalog, uint32 profile, int change)
{
	if (profile == PLAIN_PROFILE)
		return;

	SetList list = catalog_sets(catalog, profile);

	Assert(change > 0 || profile_at(catalog, profile)->items > 0);
	profile_at(catalog, profile)->items += change;
	catalog->emptied_profiles += profile_at(catalog, profile)->items == 0;
	for (int i = list.count > 0 && list.sets[0] == WHOLE_BOARD; i < list.count; i++)
	{
		Segment *segment = segment_at(catalog, list.sets[i]);

		if (segment->items == 0 || segment->items + change == 0)
			plan_listing(catalog, list.sets[i]);
		segment->items += change;
	}
}

bool
catalog_set_profile(Catalog *catalog, uint32 item, uint32 profile)
{
	uint32 *stored = items_value(&catalog->items, item);

	if (*stored == profile)
		return false;
	count_item(catalog, profile, 1);
	count_item(catalog, *stored, -1);
	*stored = profile;
	return true;
}

uint32
catalog_place(Catalog *catalog, const StoredItem *item)
{
	uint32 number = items_number(&catalog->items, item->item);

	return catalog_set_profile(catalog, number, profile_for(catalog, item)) ? number : NO_ENTRY;
}

static void
free_segment_if_unused(Catalog *catalog, uint32 set)
{
	if (segment_at(catalog, set)->profiles == 0)
		dictionary_remove(&catalog->sets, set);
}

static bool
listing_is_outdated(const Catalog *catalog, uint32 set)
{
	return segment_at(catalog, set)->listed != catalog_set_has_items(catalog, set);
}

void
catalog_list_segments(Catalog *catalog)
{
	ListCell *cell;

	foreach (cell, catalog->sets_to_list)
	{
		uint32 set = lfirst_int(cell);
		Segment *segment = segment_at(catalog, set);

		if (!listing_is_outdated(catalog, set))
			continue;
		if (catalog->kind == NULL && segment->listed)
			segments_remove(catalog->worker->board, catalog->list_id,
			                catalog_segment(catalog, set));
		else if (catalog->kind == NULL)
			segments_add(catalog->worker->board, catalog->list_id, catalog_segment(catalog, set));
		segment->listed = !segment->listed;
		catalog->sets_version++;
		free_segment_if_unused(catalog, set);
	}
	list_free(catalog->sets_to_list);
	catalog->sets_to_list = NIL;
}

static void
load_item(const StoredItem *item, void *context)
{
	catalog_place(context, item);
}

static void
load_listed_segment(Text name, void *context)
{
	Catalog *catalog = context;
	uint32 set = enter_segment(catalog, name);

	segment_at(catalog, set)->listed = true;
	plan_listing(catalog, set);
}

bool
catalog_is_loaded(const Catalog *catalog)
{
	return catalog->loaded_to == NULL;
}

/* Each page has its own snapshot. What changes between pages is in the log, which is read later. */
void
catalog_load_some(Catalog *catalog)
{
	Worker *worker = catalog->worker;

	Assert(!catalog_is_loaded(catalog));
	transaction_begin_reading(worker);

	char *last =
		stored_items_visit_page(catalog->name, NULL, catalog->loaded_to, load_item, catalog);

	pfree(catalog->loaded_to);
	catalog->loaded_to = last != NULL ? MemoryContextStrdup(catalog->context, last) : NULL;
	if (catalog_is_loaded(catalog))
		segments_visit(worker->board, catalog->list_id, load_listed_segment, catalog);
	transaction_commit(worker);

	if (catalog_is_loaded(catalog) && catalog->sets_to_list != NIL)
	{
		transaction_begin(worker);
		catalog_list_segments(catalog);
		transaction_commit_async(worker);
	}
}

bool
catalog_should_free_profiles(const Catalog *catalog)
{
	return catalog->emptied_profiles >= Max(SPARE_PROFILES, catalog->profiles.end / 4);
}

static void
free_profile(Catalog *catalog, uint32 profile)
{
	SetList list = catalog_sets(catalog, profile);

	for (int i = 0; i < list.count; i++)
	{
		segment_at(catalog, list.sets[i])->profiles--;
		free_segment_if_unused(catalog, list.sets[i]);
	}
	dictionary_remove(&catalog->profiles, profile);
}

void
catalog_free_profiles(Catalog *catalog, const bool *needed)
{
	Assert(catalog->sets_to_list == NIL);
	for (uint32 profile = PLAIN_PROFILE + 1; profile < catalog->profiles.end; profile++)
		if (!needed[profile] && profile_at(catalog, profile)->items == 0 &&
		    dictionary_text(&catalog->profiles, profile).data != NULL)
			free_profile(catalog, profile);
	catalog->emptied_profiles = 0;
}

uint32 *
catalog_renumber_items(Catalog *catalog, const bool *needed)
{
	ItemTable old = catalog->items;
	uint32 *numbers = array_resize(CurrentMemoryContext, NULL, 0, old.count * sizeof(uint32));

	start_item_table(catalog);
	for (uint32 item = 0; item < old.count; item++)
	{
		uint32 profile = *(uint32 *) items_value(&old, item);
		Text name = items_text(&old, item);

		numbers[item] = NO_ENTRY;
		if (!needed[item])
		{
			Assert(profile == PLAIN_PROFILE || catalog->kind != NULL);
			count_item(catalog, profile, -1);
			continue;
		}
		numbers[item] =
			items_enter(&catalog->items, name, items_key(&old, item)->tag, item_hash(name));
		*(uint32 *) items_value(&catalog->items, numbers[item]) = profile;
	}
	if (catalog->kind != NULL)
		catalog_list_segments(catalog);
	MemoryContextDelete(old.context);
	return numbers;
}
