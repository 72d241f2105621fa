/* Which of a ranking's items readers show: those not hidden, and in its segment if it has one. */
#ifndef RANKING_SHOWN_H
#define RANKING_SHOWN_H

#include "common/storage/standings.h"
#include "extension/read/answer.h"

typedef struct Shown
{
	ItemTable listed;
	bool lists_shown; /* otherwise it lists the hidden ones */
} Shown;

/* These two need a query scope. */
extern Shown shown_load(const Ranking *ranking);
extern Standings shown_standings(const Ranking *ranking); /* in no order */

static inline bool
is_shown(const Shown *shown, Text item)
{
	bool is_listed =
		shown->listed.count > 0 && items_find(&shown->listed, item, 0, item_hash(item)) != NO_ENTRY;

	return is_listed == shown->lists_shown;
}

#endif
