/*
 * The interface through which every reader gets its rows. Redis answers if its set is known to be
 * right, and otherwise a snapshot computed in PostgreSQL does. Both show only committed data,
 * whatever the caller's transaction has written.
 */
#ifndef RANKING_RANKING_H
#define RANKING_RANKING_H

#include "common/scoring/ranking_id.h"
#include "common/base/text.h"

/* A ranking as readers see it: without its hidden items, and perhaps limited to a segment. */
typedef struct Ranking
{
	RankingId id;
	Text segment; /* has no data for the whole board */
} Ranking;

typedef struct Entry
{
	int64 place;
	int64 rank; /* 0 if the item is not ranked */
	double score;
	Text item;
} Entry;

typedef enum QuestionKind
{
	ASK_PAGE,   /* count entries after the first skip */
	ASK_AROUND, /* items[0], with count entries on either side */
	ASK_RANKS,  /* an entry for each of count items, perhaps without its place */
	ASK_PLACES  /* the same, with places */
} QuestionKind;

typedef struct RankingQuestion
{
	QuestionKind kind;
	int64 count;
	int64 skip;
	const Text *items; /* one with no data is reported as unranked */
	int best;          /* if not 0, only this many of the best items need be reported as ranked */
} RankingQuestion;

/* Everything in an answer describes the ranking at one moment. */
typedef struct RankingAnswer
{
	int64 size;     /* of the whole ranking */
	int64 sequence; /* of the last commit that it is known to reflect */
	bool from_redis;
	int64 count;
	Entry *entries;
} RankingAnswer;

/* Counts of where a scan's answers came from, for EXPLAIN. */
typedef struct ReadCounts
{
	int64 redis_reads;
	int64 snapshot_reads;
	int64 rows;
} ReadCounts;

/* The answer lasts as long as the current memory context. */
extern RankingAnswer ranking_ask(const Ranking *ranking, RankingQuestion question);

/* Like ranking_ask for a page, except that the answer may come from the backend's cache. */
extern RankingAnswer ranking_page(const Ranking *ranking, int64 skip, int64 count);

/* Returns a size that may be out of date, or -1 if finding it would mean computing the ranking. */
extern int64 ranking_estimate_size(const Ranking *ranking);

extern Ranking ranking_at(const Board *board, Period period, TimestampTz at);

/* Allocates an answer's entries, all of them unranked. */
extern void answer_allocate(RankingAnswer *answer, int64 count);

/* Fills in the entries as an empty ranking would: the question's items, if it has any, unranked. */
extern void answer_unranked(RankingAnswer *answer, RankingQuestion question);

static inline bool
asks_for_items(RankingQuestion question)
{
	return question.kind == ASK_RANKS || question.kind == ASK_PLACES;
}

static inline void
usage_add(ReadCounts *usage, const RankingAnswer *answer)
{
	usage->redis_reads += answer->from_redis;
	usage->snapshot_reads += !answer->from_redis;
	usage->rows += answer->count;
}

/* Sets an entry's place and rank from those of the entry before it. */
static inline void
entry_follow(Entry *entry, const Entry *previous)
{
	entry->place = previous->place + 1;
	entry->rank = entry->score == previous->score ? previous->rank : entry->place;
}

#endif
