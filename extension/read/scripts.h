/*
 * The Lua that reads a set and its stamp at one moment.
 *
 * Each script's keys are the set and its stamp, and its first arguments the owner and the window
 * expected. It returns 0 if there is no stamp, 1 if it refuses for another reason, or else an array
 * that begins with the generation and the size.
 */
#ifndef RANKING_READ_SCRIPTS_H
#define RANKING_READ_SCRIPTS_H

#include "common/redis/client.h"

/* Redis serves nobody else during a script, so larger questions are not put to it. */
#define SCRIPT_MAX_ROWS 20000

/*
 * The arrays of these two continue with the number of places skipped, the first row's rank, and an
 * array of items and scores.
 */
extern RedisScript page_script;   /* skip, count */
extern RedisScript around_script; /* item, count on either side */

/*
 * This one's array continues with an array of four values for each ranked item: its index, score,
 * rank and place.
 */
extern RedisScript items_script; /* 1 if places are wanted, RankingQuestion's best, the items */

#endif
