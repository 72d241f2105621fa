/* Answers from the sorted sets in Redis. */
#ifndef RANKING_READ_SETS_H
#define RANKING_READ_SETS_H

#include "extension/read/answer.h"

/*
 * Makes one round trip, for rankings that differ only in their segments. Returns false unless every
 * set is published, complete and fresh.
 */
extern bool sets_ask(const Ranking *rankings, const RankingQuestion *questions, int count,
                     RankingAnswer *answers);

#endif
