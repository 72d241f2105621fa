/* Tells cheaply whether anything that a ranking is computed from has changed. */
#ifndef RANKING_RANKING_VERSION_H
#define RANKING_RANKING_VERSION_H

#include "common/scoring/ranking_id.h"

/* A ranking is unchanged while all of these are. Versions can be compared with memcmp. */
typedef struct RankingVersion
{
	int64 board_revision;
	int64 stored_windows;   /* how many stored windows it is made from */
	int64 stored_revisions; /* the sum of their revisions */
	int64 items_sequence;
	int64 item_changes; /* how many the worker has yet to take */
} RankingVersion;

/*
 * Also sets the sequence number of the worker's last commit. Everything is 0 if the active snapshot
 * does not see the board. This needs a query scope.
 */
extern RankingVersion ranking_version_load(RankingId ranking, int64 *sequence);

#endif
