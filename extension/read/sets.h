/* Answers from the sorted sets in Redis. */
#ifndef RANKING_READ_SETS_H
#define RANKING_READ_SETS_H

#include "extension/read/answer.h"

/* Makes one round trip. Returns false unless the set is published, complete and fresh. */
extern bool sets_ask(const Ranking *ranking, RankingQuestion question, RankingAnswer *answer);

#endif
