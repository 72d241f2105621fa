/* Asks Redis about a ranking, and falls back to a snapshot computed in PostgreSQL. */
#include "postgres.h"

#include "extension/read/ranking.h"
#include "extension/read/sets.h"
#include "extension/read/snapshot.h"

#define ESTIMATES 16
#define ESTIMATE_LIFE_MS 1000

Ranking
ranking_at(const RankingList *list, Period period, TimestampTz at)
{
	/* Nearly every call is for the window of the call before. Zones are never freed. */
	static struct
	{
		const Zone *zone;
		Window window;
	} recent[1 << PERIOD_KIND_BITS];
	const Board *board = list->board;
	Period kind = period_kind(period);
	Window *window = &recent[kind].window;

	if (recent[kind].zone != board->zone || at < window->start || at >= window->end)
	{
		*window = window_at(board->zone, period, at);
		recent[kind].zone = board->zone;
	}
	return (Ranking){.id = {list, {period, window->start, window->end}}};
}

RankingAnswer *
ranking_ask_all(const Ranking *rankings, const RankingQuestion *questions, int count)
{
	RankingAnswer *answers = palloc(count * sizeof(RankingAnswer));

	if (count == 0 || sets_ask(rankings, questions, count, answers))
		return answers;

	const WindowSnapshot *snapshot = snapshot_open(rankings);

	for (int i = 0; i < count; i++)
		answers[i] = snapshot_ask(snapshot, rankings[i].segment, questions[i]);
	return answers;
}

RankingAnswer
ranking_ask(const Ranking *ranking, RankingQuestion question)
{
	return *ranking_ask_all(ranking, &question, 1);
}

static int64
measure_size(const Ranking *ranking)
{
	RankingQuestion question = {.kind = ASK_PAGE};
	RankingAnswer answer;

	if (sets_ask(ranking, &question, 1, &answer))
		return answer.size;

	const WindowSnapshot *saved = snapshot_map(ranking->id);

	return saved ? snapshot_ask(saved, (Text){0}, question).size : -1;
}

int64
ranking_estimate_size(const Ranking *ranking)
{
	static struct Estimate
	{
		uint64 key;
		TimestampTz made_at;
		int64 size;
	} estimates[ESTIMATES];
	uint64 key = ranking_id_hash(ranking->id);
	struct Estimate *estimate = &estimates[key % ESTIMATES];
	TimestampTz now = GetCurrentTimestamp();

	if (estimate->key != key ||
	    TimestampDifferenceExceeds(estimate->made_at, now, ESTIMATE_LIFE_MS))
		*estimate = (struct Estimate){key, now, measure_size(ranking)};
	return estimate->size;
}
