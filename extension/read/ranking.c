/* Chooses between the two sources. */
#include "postgres.h"

#include "extension/read/ranking.h"
#include "extension/read/sets.h"
#include "extension/read/snapshot.h"

#define ESTIMATES 16
#define ESTIMATE_LIFE_MS 1000

Ranking
ranking_at(const Board *board, Period period, TimestampTz at)
{
	/* Nearly every call is for the window of the call before. Zones are never freed. */
	static struct
	{
		const Zone *zone;
		Window window;
	} recent[PERIOD_COUNT];
	Window *window = &recent[period].window;

	if (recent[period].zone != board->zone || at < window->start || at >= window->end)
	{
		*window = window_at(board->zone, period, at);
		recent[period].zone = board->zone;
	}
	return (Ranking){.board = board, .window = *window};
}

void
answer_allocate(Answer *answer, int64 count)
{
	answer->count = count;
	answer->entries = palloc_extended(count * sizeof(Entry), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

void
answer_unranked(Answer *answer, Question question)
{
	answer_allocate(answer, asks_for_items(question) ? question.count : 0);
	for (int64 i = 0; i < answer->count; i++)
		answer->entries[i].item = question.items[i];
}

Answer
ranking_ask(const Ranking *ranking, Question question)
{
	Answer answer;

	if (sets_ask(ranking, question, &answer))
		return answer;
	return snapshot_ask(snapshot_open(ranking), ranking->segment, question);
}

static int64
measure_size(const Ranking *ranking)
{
	Question question = {.kind = ASK_PAGE};
	Answer answer;

	if (sets_ask(ranking, question, &answer))
		return answer.size;

	const WindowSnapshot *saved = snapshot_map(ranking);

	return saved ? snapshot_ask(saved, (Text){0}, question).size : -1;
}

int64
ranking_estimate_size(const Ranking *ranking)
{
	static struct Estimate
	{
		int64 key;
		TimestampTz made_at;
		int64 size;
	} estimates[ESTIMATES];
	int64 key = (int64) ranking->board->id * PERIOD_COUNT + ranking->window.period;
	struct Estimate *estimate = &estimates[key % ESTIMATES];
	TimestampTz now = GetCurrentTimestamp();

	if (estimate->key != key ||
	    TimestampDifferenceExceeds(estimate->made_at, now, ESTIMATE_LIFE_MS))
		*estimate = (struct Estimate){key, now, measure_size(ranking)};
	return estimate->size;
}
