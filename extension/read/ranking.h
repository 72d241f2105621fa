/*
 * The interface through which every reader gets its rows. Redis answers if its set is known to be
 * right, and otherwise a snapshot computed in PostgreSQL does. Both show only committed data,
 * whatever the caller's transaction has written.
 */
#ifndef RANKING_RANKING_H
#define RANKING_RANKING_H

#include "extension/read/answer.h"

/* The answer lasts as long as the current memory context. */
extern RankingAnswer ranking_ask(const Ranking *ranking, RankingQuestion question);

/* Asks about several segments of one ranking, in one round trip. */
extern RankingAnswer *ranking_ask_all(const Ranking *rankings, const RankingQuestion *questions,
                                      int count);

/* Like ranking_ask for a page, except that the answer may come from the backend's cache. */
extern RankingAnswer ranking_page(const Ranking *ranking, int64 skip, int64 count);

/* Returns a size that may be out of date, or -1 if finding it would mean computing the ranking. */
extern int64 ranking_estimate_size(const Ranking *ranking);

extern Ranking ranking_at(const RankingList *list, Period period, TimestampTz at);

#endif
