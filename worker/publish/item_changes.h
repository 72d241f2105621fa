/* Applies the logged changes of ranking.items to the scoreboard's catalogs, groups and scores. */
#ifndef RANKING_ITEM_CHANGES_H
#define RANKING_ITEM_CHANGES_H

#include "worker/publish/scoreboard.h"

/* In the committing transaction: takes some changes from the log. Returns false if it had none. */
extern bool item_changes_apply(Scoreboard *scoreboard);

#endif
