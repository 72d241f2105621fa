/* Follows the groups in ranking.items for one list. */
#include "postgres.h"

#include "worker/publish/list_groups.h"

typedef struct Loading
{
	ListGroups *groups;
	List *windows;
} Loading;

ListGroups *
list_groups_create(Catalog *items, const RankingList *list)
{
	Catalog *catalog = catalog_create(items->worker, list);
	MemoryContext context = catalog->context;
	ListGroups *groups = MemoryContextAlloc(context, sizeof(ListGroups));

	*groups = (ListGroups){.list_id = list->id,
	                       .key = MemoryContextStrdup(context, list->group_by),
	                       .catalog = catalog,
	                       .grouping = {context, &items->items, &catalog->items},
	                       .loaded_to = MemoryContextStrdup(context, "")};
	return groups;
}

void
list_groups_place(ListGroups *groups, List *windows, const StoredItem *item)
{
	Grouping *grouping = &groups->grouping;
	Text name = stored_item_group(item, groups->key);
	uint32 number = items_number(grouping->items, item->item);
	uint32 from = grouping_find(grouping, number);
	uint32 to = name.data != NULL ? items_number(grouping->groups, name) : NO_GROUP;
	ListCell *cell;

	if (from == to)
		return;
	grouping_put(grouping, number, to);
	foreach (cell, windows)
	{
		WindowScores *scores = lfirst(cell);

		if (scores->catalog == groups->catalog)
			window_scores_regroup(scores, number, from, to);
	}
}

static void
load_item(const StoredItem *item, void *context)
{
	const Loading *loading = context;

	list_groups_place(loading->groups, loading->windows, item);
}

/* As for a catalog, what changes between pages is in the log. */
void
list_groups_load_some(ListGroups *groups, List *windows)
{
	Catalog *catalog = groups->catalog;
	Worker *worker = catalog->worker;

	if (!catalog_is_loaded(catalog))
	{
		catalog_load_some(catalog);
		return;
	}
	transaction_begin_reading(worker);

	char *last = stored_items_visit_page(worker->board->name, groups->key, groups->loaded_to,
	                                     load_item, &(Loading){groups, windows});

	pfree(groups->loaded_to);
	groups->loaded_to = last != NULL ? MemoryContextStrdup(catalog->context, last) : NULL;
	transaction_commit(worker);
}

void
list_groups_flag(const ListGroups *groups, const Catalog *catalog, bool *needed)
{
	const Grouping *grouping = &groups->grouping;

	if (catalog != groups->catalog && &catalog->items != grouping->items)
		return;
	for (uint32 item = 0; item < grouping->capacity; item++)
		if (grouping_find(grouping, item) != NO_GROUP)
			needed[catalog == groups->catalog ? grouping_find(grouping, item) : item] = true;
}

void
list_groups_renumber(ListGroups *groups, const Catalog *catalog, const uint32 *numbers)
{
	Grouping old = groups->grouping;
	bool of_groups = catalog == groups->catalog;

	if (!of_groups && &catalog->items != old.items)
		return;
	groups->grouping = (Grouping){old.context, old.items, old.groups};
	for (uint32 item = 0; item < old.capacity; item++)
	{
		uint32 group = grouping_find(&old, item);

		if (group != NO_GROUP && (of_groups || numbers[item] != NO_ENTRY))
			grouping_put(&groups->grouping, of_groups ? item : numbers[item],
			             of_groups ? numbers[group] : group);
	}
	array_free(old.context, old.group_of);
}
