/* Finds and compares lists. */
#include "postgres.h"

#include "common/scoring/list.h"

const RankingList *
list_with_id(const Board *board, int32 id)
{
	ListCell *cell;

	foreach (cell, board->lists)
		if (((const RankingList *) lfirst(cell))->id == id)
			return lfirst(cell);
	return NULL;
}

const RankingList *
list_with_name(const Board *board, const char *name)
{
	ListCell *cell;

	foreach (cell, board->lists)
		if (strcmp(((const RankingList *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

const RankingList *
list_for_audience(const RankingList *list, const Audience *audience)
{
	if (audience == NULL)
		return list;

	RankingList *copy = memcpy(palloc(sizeof(RankingList)), list, sizeof(RankingList));

	copy->audience = audience_intersect(list->audience, audience);
	copy->named_audience = audience;
	return copy;
}

const AudienceKind *
list_live_kind(const RankingList *list)
{
	ListCell *cell;

	foreach (cell, list->live_audiences)
		if (list->named_audience != NULL && audience_is_of_kind(list->named_audience, lfirst(cell)))
			return lfirst(cell);
	return NULL;
}

static bool
weights_equal(const SignalWeights *a, const SignalWeights *b, int count)
{
	return a == NULL || b == NULL ? a == b : memcmp(a, b, count * sizeof(SignalWeights)) == 0;
}

bool
lists_score_alike(const RankingList *a, const RankingList *b)
{
	int signals = a->board->signal_count;

	/* The worker starts afresh when a signal is added or dropped. */
	Assert(signals == b->board->signal_count);
	return weights_equal(a->weights, b->weights, signals) &&
	       weights_equal(a->per, b->per, signals) && a->rising == b->rising &&
	       a->prior == b->prior && a->has_minimum == b->has_minimum && a->minimum == b->minimum &&
	       strcmp(audience_name(a->audience), audience_name(b->audience)) == 0;
}

bool
lists_name_keys_alike(const RankingList *a, const RankingList *b)
{
	return strcmp(a->key_prefix, b->key_prefix) == 0 &&
	       strcmp(a->segment_prefix, b->segment_prefix) == 0 &&
	       strcmp(a->day_format, b->day_format) == 0;
}
