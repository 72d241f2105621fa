/* Leaves out of a computed ranking the items that readers do not show. */
#include "postgres.h"

#include "miscadmin.h"

#include "common/storage/segments.h"
#include "extension/read/shown.h"

static void
add_listed(const StoredItem *item, void *listed)
{
	items_number(listed, item->item);
}

Shown
shown_load(const Ranking *ranking)
{
	Shown shown = {.lists_shown = ranking->segment.data != NULL};

	items_init(&shown.listed, 0);
	if (shown.lists_shown)
		stored_items_visit_segment(ranking->id.list, ranking->segment, add_listed, &shown.listed);
	else
		stored_items_visit_hidden(ranking->id.list, add_listed, &shown.listed);
	return shown;
}

Standings
shown_standings(const Ranking *ranking)
{
	Standings standings = standings_compute(ranking->id);
	Shown shown = shown_load(ranking);
	int64 kept = 0;

	for (int64 i = 0; i < standings.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (is_shown(&shown, standings.rows[i].item))
			standings.rows[kept++] = standings.rows[i];
	}
	standings.count = kept;
	return standings;
}
