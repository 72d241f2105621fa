/* Allocates answers. */
#include "postgres.h"

#include "extension/read/answer.h"

void
answer_allocate(RankingAnswer *answer, int64 count)
{
	answer->count = count;
	answer->entries = palloc_extended(count * sizeof(Entry), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

void
answer_unranked(RankingAnswer *answer, RankingQuestion question)
{
	answer_allocate(answer, asks_for_items(question) ? question.count : 0);
	for (int64 i = 0; i < answer->count; i++)
		answer->entries[i].item = question.items[i];
}
