/*
 * A stored window's leaders are its first carry_top items, or groups, by their own sum in it. The
 * grouping is NULL unless the list ranks groups. These need a query scope.
 */
#ifndef RANKING_LEADERS_H
#define RANKING_LEADERS_H

#include "common/scoring/chunk.h"
#include "common/scoring/column.h"
#include "common/scoring/ranking_id.h"

/* Returns a chunk of the leaders' totals. If they are groups, its entries have the groups' names.
 */
extern Text leaders_chunk(RankingId ranking, const Grouping *grouping, int64 window_id);

extern bool leaders_include(RankingId ranking, const Grouping *grouping, int64 window_id,
                            Text name);

/*
 * The steps of leaders_chunk, for a table of names whose tags are so many audiences. The first
 * marks the cells of each audience's leaders. The second says whether an entry of a chunk counts
 * for a marked cell and, if so, gives it that cell's name.
 */
extern void leaders_mark(Column *own, const ItemTable *names, uint32 tag_count);
extern bool leaders_claim(const Column *own, const ItemTable *items, uint16 tag, ChunkEntry *entry);

#endif
