/* The groups that one list ranks, and which of the board's items are in each. */
#ifndef RANKING_LIST_GROUPS_H
#define RANKING_LIST_GROUPS_H

#include "worker/publish/window_scores.h"

typedef struct ListGroups
{
	int32 list_id;
	char *key;        /* the list's group_by */
	Catalog *catalog; /* of the groups; deleting its context frees all of this */
	Grouping grouping;
	char *loaded_to; /* the last item whose group was loaded, or NULL once all are */
} ListGroups;

/* items is the board's catalog. */
extern ListGroups *list_groups_create(Catalog *items, const RankingList *list);

/* The next two take the scoreboard's WindowScores, in which sums follow items to their groups. */
extern void list_groups_place(ListGroups *groups, List *windows, const StoredItem *item);
extern void list_groups_load_some(ListGroups *groups, List *windows); /* in its own transactions */

static inline bool
list_groups_are_loaded(const ListGroups *groups)
{
	return groups->loaded_to == NULL;
}

/* For freeing the unused entries of a catalog, which need not be one of the two that it refers to.
 */
extern void list_groups_flag(const ListGroups *groups, const Catalog *catalog, bool *needed);
extern void list_groups_renumber(ListGroups *groups, const Catalog *catalog, const uint32 *numbers);

#endif
