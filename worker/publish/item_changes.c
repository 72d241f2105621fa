/* Moves changed items to their new sets and groups. */
#include "postgres.h"

#include "worker/publish/item_changes.h"

static void
move_item(Scoreboard *scoreboard, Catalog *catalog, const StoredItem *item)
{
	uint32 number = catalog_place(catalog, item);
	ListCell *cell;

	foreach (cell, scoreboard->windows)
	{
		WindowScores *scores = lfirst(cell);

		if (number != NO_ENTRY && scores->catalog == catalog)
			window_scores_touch(scores, number);
	}
}

/* A list that the scoreboard has yet to learn of will load its rows as they then are. */
static void
apply_change(const StoredItem *item, void *context)
{
	Scoreboard *scoreboard = context;
	ListCell *cell;

	if (item->list_id == OWN_LIST)
		move_item(scoreboard, scoreboard->catalog, item);
	foreach (cell, scoreboard->groups)
	{
		ListGroups *groups = lfirst(cell);

		if (item->list_id == OWN_LIST)
			list_groups_place(groups, scoreboard->windows, item);
		else if (item->list_id == groups->list_id)
			move_item(scoreboard, groups->catalog, item);
	}
	foreach (cell, scoreboard->audiences)
	{
		LiveAudiences *audiences = lfirst(cell);

		if (item->list_id == OWN_LIST || item->list_id == audiences->list_id)
			live_audiences_follow(audiences, scoreboard->windows, item->item);
	}
}

static void
free_profiles(Scoreboard *scoreboard, Catalog *catalog)
{
	bool *needed = palloc0(catalog->profiles.end);
	ListCell *cell;

	foreach (cell, scoreboard->windows)
		if (((WindowScores *) lfirst(cell))->catalog == catalog)
			window_scores_flag_profiles(lfirst(cell), needed);
	catalog_free_profiles(catalog, needed);
	foreach (cell, scoreboard->audiences)
		live_audiences_forget_profiles(lfirst(cell));
	pfree(needed);
}

bool
item_changes_apply(Scoreboard *scoreboard)
{
	ListCell *cell;

	if (!item_changes_take(scoreboard->worker->board, apply_change, scoreboard))
		return false;
	foreach (cell, scoreboard_catalogs(scoreboard))
	{
		Catalog *catalog = lfirst(cell);

		if (!catalog_is_loaded(catalog))
			continue;
		catalog_list_segments(catalog);
		if (catalog_should_free_profiles(catalog))
			free_profiles(scoreboard, catalog);

		/* Items that pass through ranking.items without scoring become unused between turns too. */
		catalog->may_have_unused_items |= catalog->items.count / 2 >= catalog->needed_items;
	}
	return true;
}
