/* Answers from the sorted sets in Redis. */
#ifndef RANKING_READ_SETS_H
#define RANKING_READ_SETS_H

#include "extension/read/ranking.h"

/* One round trip. False unless the set is published, whole and fresh. */
extern bool sets_ask(const Ranking *ranking, Question question, Answer *answer);

#endif
