/* A column: the exact sums of one ranking, with a cell for each entry of an item table. */
#ifndef RANKING_COLUMN_H
#define RANKING_COLUMN_H

#include "common/scoring/grouping.h"
#include "common/scoring/list.h"
#include "common/scoring/score.h"

typedef struct Cell
{
	Score sum;        /* with what it carries */
	uint32 lines;     /* not counting carried ones. It may wrap around, as only 0 matters */
	uint32 mark : 31; /* free for the column's owner to use */
	uint32 changed : 1;
} Cell;

/* Set the first two fields, and the next two as needed, and zero the rest. */
typedef struct Column
{
	MemoryContext context;
	const RankingList *list;

	/*
	 * If the list ranks groups, the cells are the groups'. members may then keep each item's own
	 * sums, so that they can go with it to another group.
	 */
	const Grouping *grouping;
	struct Column *members;

	Cell *cells;
	uint32 capacity; /* may be behind the item table; items beyond it have nothing */

	/*
	 * Some lists need a second sum for each cell: a rate's denominator, the sum of the earlier
	 * windows for rising, or the sum without carry for a minimum. Otherwise this is NULL.
	 */
	Score *seconds;

	/* If tracks_changes is set, changes lists the items whose cells are flagged as changed. */
	bool tracks_changes;
	uint32 *changes;
	uint32 change_count;
	uint32 change_capacity;
} Column;

static inline bool
list_has_second_sum(const RankingList *list)
{
	return list->per != NULL || list->rising > 0 || (list->has_minimum && list->carry > 0);
}

/* Returns the table that numbers the cells, given the one that numbers the items. */
static inline const ItemTable *
column_names(const Column *column, const ItemTable *items)
{
	return column->grouping != NULL ? column->grouping->groups : items;
}

/* Makes room for so many cells. */
extern void column_reserve(Column *column, uint32 count);
extern void column_note_change(Column *column, uint32 item);

/* Returns whether the item is ranked and, if it is, sets its score. */
extern bool column_ranks(const Column *column, uint32 item, double *score);

/* Whether nothing would be lost with the item's cell. */
extern bool column_is_blank(const Column *column, uint32 item);

/* Zeroes the sums, to be added up again by the column's list, which may be new. Marks stay. */
extern void column_clear(Column *column);

/* Moves an item's sums between groups, either of which may be NO_GROUP. */
extern void column_regroup(Column *column, uint32 item, uint32 from, uint32 to);

/* Takes each item's new number or NO_ENTRY, and how many items there were and now are. */
extern void column_renumber(Column *column, const uint32 *numbers, uint32 old_count,
                            uint32 new_count);

#endif
