/*
 * The questions that readers ask about a ranking, and the answers that Redis or a snapshot gives.
 */
#ifndef RANKING_ANSWER_H
#define RANKING_ANSWER_H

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
