/* Numbers audiences, and keeps each of their entries in the sets and the group of its item. */
#include "postgres.h"

#include "utils/memutils.h"

#include "worker/publish/live_audiences.h"

/* Making a profile takes several look-ups, and millions of entries may have the same few. */
#define CACHED_PROFILES 1024

typedef struct CachedProfile
{
	uint32 audience;
	uint32 base_profile;
	uint32 profile; /* PLAIN_PROFILE, which no audience has, if this place is empty */
} CachedProfile;

static AudienceKind
copy_kind(MemoryContext context, const AudienceKind *kind)
{
	AudienceKind copy = *kind;

	copy.name = MemoryContextStrdup(context, kind->name);
	for (int i = 0; i < kind->count; i++)
		copy.attributes[i].name = MemoryContextStrdup(context, kind->attributes[i].name);
	return copy;
}

LiveAudiences *
live_audiences_create(const RankingList *list, const AudienceKind *kind, Catalog *items,
                      const ListGroups *groups)
{
	Catalog *catalog = catalog_create(items->worker, list);
	MemoryContext context = catalog->context;
	LiveAudiences *audiences = MemoryContextAlloc(context, sizeof(LiveAudiences));

	*audiences = (LiveAudiences){
		.list_id = list->id,
		.kind = copy_kind(context, kind),
		.catalog = catalog,
		.base = groups != NULL ? groups->catalog : items,
		.created_at = clock_now(),
		.base_groups = groups,
		.cache = MemoryContextAllocZero(context, CACHED_PROFILES * sizeof(CachedProfile))};
	catalog->kind = &audiences->kind;
	items_init_in(&audiences->numbers, context, sizeof(char *));
	if (groups == NULL)
		return audiences;

	audiences->members = catalog_create(items->worker, list);
	audiences->members->kind = &audiences->kind;
	audiences->members->loaded_to = NULL;
	MemoryContextSetParent(audiences->members->context, context);
	audiences->groups = (ListGroups){
		.catalog = catalog, .grouping = {context, &audiences->members->items, &catalog->items}};
	return audiences;
}

static char *
spell_name(const LiveAudiences *audiences, Text combination)
{
	StringInfoData name;

	initStringInfo(&name);
	for (int i = 0; i < audiences->kind.count; i++)
	{
		const Attribute *attribute = &audiences->kind.attributes[i];

		appendStringInfo(&name, "%s%s=", i > 0 ? "," : "", attribute->name);
		audience_append_value(&name, combination_value(combination, attribute->id));
	}
	return MemoryContextStrdup(audiences->catalog->context, name.data);
}

uint32
live_audiences_number(LiveAudiences *audiences, Text combination)
{
	char bytes[MAX_COMBINATION_BYTES];
	Text values = {bytes, 0};

	for (int i = 0; i < audiences->kind.count; i++)
	{
		Text value = combination_value(combination, audiences->kind.attributes[i].id);

		if (value.data == NULL)
			return NO_AUDIENCE;
		bytes[values.length++] = (char) value.length;
		memcpy(bytes + values.length, value.data, value.length);
		values.length += value.length;
	}

	uint32 number = items_find(&audiences->numbers, values, 0, item_hash(values));

	if (number != NO_ENTRY)
		return number;
	if (audiences->numbers.count == MAX_LIVE_AUDIENCES)
	{
		audiences->catalog->lacks_audiences = true;
		return NO_AUDIENCE;
	}
	number = items_number(&audiences->numbers, values);
	*(char **) items_value(&audiences->numbers, number) = spell_name(audiences, combination);
	return number;
}

static uint32
base_profile_of(const Catalog *base, Text name)
{
	/* Most boards have only the plain profile, and this saves them a look-up. */
	uint32 number =
		base->profiles.end == 1 ? NO_ENTRY : items_find(&base->items, name, 0, item_hash(name));

	return number == NO_ENTRY ? PLAIN_PROFILE : catalog_profile(base, number);
}

/* Returns whether the entry is now in other sets. */
static bool
place(LiveAudiences *audiences, uint32 entry)
{
	Catalog *catalog = audiences->catalog;
	uint32 audience = items_key(&catalog->items, entry)->tag;
	uint32 base_profile = base_profile_of(audiences->base, items_text(&catalog->items, entry));
	CachedProfile *cached =
		&audiences->cache[(audience + base_profile * 0x9E3779B1U) % CACHED_PROFILES];

	if (cached->profile == PLAIN_PROFILE || cached->audience != audience ||
	    cached->base_profile != base_profile)
	{
		const char *name = *(char **) items_value(&audiences->numbers, audience);

		*cached =
			(CachedProfile){audience, base_profile,
		                    catalog_audience_profile(catalog, name, audiences->base, base_profile)};
	}
	return catalog_set_profile(catalog, entry, cached->profile);
}

static uint32
group_of_member(LiveAudiences *audiences, uint32 member)
{
	const Grouping *base = &audiences->base_groups->grouping;
	const ItemTable *members = &audiences->members->items;
	Text item = items_text(members, member);
	uint32 group = grouping_find(base, items_find(base->items, item, 0, item_hash(item)));

	if (group == NO_GROUP)
		return NO_GROUP;

	Text name = items_text(base->groups, group);

	return items_enter(&audiences->catalog->items, name, items_key(members, member)->tag,
	                   item_hash(name));
}

/* A member that is new to its group has only the sums that made it, so no leader changes by it. */
static void
place_member(LiveAudiences *audiences, List *windows, uint32 member)
{
	Grouping *grouping = &audiences->groups.grouping;
	uint32 from = grouping_find(grouping, member);
	uint32 to = group_of_member(audiences, member);
	ListCell *cell;

	if (from == to)
		return;
	grouping_put(grouping, member, to);
	foreach (cell, windows)
	{
		WindowScores *scores = lfirst(cell);

		if (scores->audiences == audiences && member >= audiences->placed_members)
			column_regroup(&scores->column, member, from, to);
		else if (scores->audiences == audiences)
			window_scores_regroup(scores, member, from, to);
	}
}

void
live_audiences_place_new(LiveAudiences *audiences, List *windows)
{
	uint32 members = audiences->members != NULL ? audiences->members->items.count : 0;

	for (; audiences->placed_members < members; audiences->placed_members++)
		place_member(audiences, windows, audiences->placed_members);
	for (; audiences->placed < audiences->catalog->items.count; audiences->placed++)
		place(audiences, audiences->placed);
	catalog_list_segments(audiences->catalog);
}

static void
move_entry(LiveAudiences *audiences, List *windows, uint32 entry)
{
	ListCell *cell;

	if (entry == NO_ENTRY || !place(audiences, entry))
		return;
	foreach (cell, windows)
		if (((WindowScores *) lfirst(cell))->audiences == audiences)
			window_scores_touch(lfirst(cell), entry);
}

void
live_audiences_follow(LiveAudiences *audiences, List *windows, Text name)
{
	uint64 hash = item_hash(name);

	for (uint32 tag = 0; tag < audiences->numbers.count; tag++)
	{
		uint32 member = audiences->members != NULL
		                    ? items_find(&audiences->members->items, name, tag, hash)
		                    : NO_ENTRY;

		if (member != NO_ENTRY)
			place_member(audiences, windows, member);
		move_entry(audiences, windows, items_find(&audiences->catalog->items, name, tag, hash));
	}
	live_audiences_place_new(audiences, windows);
}

/* Commits are scored while a list's groups load, so those entries are placed once more. */
void
live_audiences_finish_loading(LiveAudiences *audiences, List *windows)
{
	if (catalog_is_loaded(audiences->catalog))
		return;
	audiences->catalog->loaded_to = NULL;
	if (audiences->members == NULL)
		return;
	audiences->placed = audiences->placed_members = 0;
	live_audiences_place_new(audiences, windows);
}

void
live_audiences_forget_profiles(LiveAudiences *audiences)
{
	memset(audiences->cache, 0, CACHED_PROFILES * sizeof(CachedProfile));
}

/* A group is needed by its members, but a member only by its own sums. */
void
live_audiences_flag(const LiveAudiences *audiences, const Catalog *catalog, bool *needed)
{
	if (audiences->members != NULL && catalog == audiences->catalog)
		list_groups_flag(&audiences->groups, catalog, needed);
}

void
live_audiences_renumber(LiveAudiences *audiences, const Catalog *catalog, const uint32 *numbers)
{
	audiences->placed = audiences->catalog->items.count;
	if (audiences->members == NULL)
		return;
	audiences->placed_members = audiences->members->items.count;
	list_groups_renumber(&audiences->groups, catalog, numbers);
}
