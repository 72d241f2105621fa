/* Warns that an audience is being read for a day that had too many combinations to keep them all.
 */
#ifndef RANKING_OVERFLOW_H
#define RANKING_OVERFLOW_H

#include "common/scoring/ranking_id.h"

/* These do nothing for a list that counts all events. A statement gets a day's warning only once.
 */
extern void warn_of_overflow(const RankingList *list, TimestampTz from, TimestampTz until);
extern void warn_of_overflow_in(RankingId ranking);

#endif
