/* Which group each item is in, for a list that ranks groups. */
#ifndef RANKING_GROUPING_H
#define RANKING_GROUPING_H

#include "common/base/arrays.h"
#include "common/base/items.h"

#define NO_GROUP NO_ENTRY

/* Set the first three fields and zero the rest. */
typedef struct Grouping
{
	MemoryContext context;
	ItemTable *items; /* these two give items and groups their numbers */
	ItemTable *groups;
	uint32 *group_of; /* by item: one more than its group, or 0 */
	uint32 capacity;
} Grouping;

static inline uint32
grouping_find(const Grouping *grouping, uint32 item)
{
	return item < grouping->capacity ? grouping->group_of[item] - 1 : NO_GROUP;
}

static inline void
grouping_put(Grouping *grouping, uint32 item, uint32 group)
{
	array_reserve(grouping->context, grouping->group_of, grouping->capacity, item + 1);
	grouping->group_of[item] = group + 1;
}

#endif
