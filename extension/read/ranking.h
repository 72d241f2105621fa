/*
 * What every reader asks of a ranking. Redis answers when it can do so rightly, and otherwise a
 * snapshot from PostgreSQL does. Either shows committed state only, whatever the transaction.
 */
#ifndef RANKING_RANKING_H
#define RANKING_RANKING_H

#include "common/scoring/board.h"
#include "common/base/text.h"

/* One window of a board, less its hidden items. */
typedef struct Ranking
{
	const Board *board;
	Window window;
	Text segment; /* absent for the whole board */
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

typedef struct Question
{
	QuestionKind kind;
	int64 count;
	int64 skip;
	const Text *items; /* an absent one is not ranked */
	int best; /* if not 0, items that this many others outscore may be passed off as unranked */
} Question;

/* All of it was true at one moment. */
typedef struct Answer
{
	int64 size;     /* of the whole ranking */
	int64 sequence; /* of the last commit that it is known to reflect */
	bool from_redis;
	int64 count;
	Entry *entries;
} Answer;

/* A tally of answers, for EXPLAIN. */
typedef struct Usage
{
	int64 redis_reads;
	int64 snapshot_reads;
	int64 rows;
} Usage;

/* The answer lasts as long as the current memory context. */
extern Answer ranking_ask(const Ranking *ranking, Question question);

/* The same for a page, which may come from the backend's cache. */
extern Answer ranking_page(const Ranking *ranking, int64 skip, int64 count);

/* Quick, and perhaps out of date; -1 if the size could only be had by computing it. */
extern int64 ranking_estimate_size(const Ranking *ranking);

extern Ranking ranking_at(const Board *board, Period period, TimestampTz at);

/* For the sources: room for count entries, none of them ranked yet. */
extern void answer_allocate(Answer *answer, int64 count);

/* Fills in the entries as an empty ranking would: the question's items, if it has any, unranked. */
extern void answer_unranked(Answer *answer, Question question);

static inline bool
asks_for_items(Question question)
{
	return question.kind == ASK_RANKS || question.kind == ASK_PLACES;
}

static inline void
usage_add(Usage *usage, const Answer *answer)
{
	usage->redis_reads += answer->from_redis;
	usage->snapshot_reads += !answer->from_redis;
	usage->rows += answer->count;
}

/* Numbers an entry that follows another. */
static inline void
entry_follow(Entry *entry, const Entry *previous)
{
	entry->place = previous->place + 1;
	entry->rank = entry->score == previous->score ? previous->rank : entry->place;
}

#endif
