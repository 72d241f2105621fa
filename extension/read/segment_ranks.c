/* ranking.segment_ranks, which ranks some items in each of their segments. */
#include "postgres.h"

#include "funcapi.h"

#include "common/storage/boards.h"
#include "common/storage/segments.h"
#include "extension/read/arguments.h"
#include "extension/read/committed.h"

/* An item in one segment: a row of the result. */
typedef struct Membership
{
	Text item;
	uint32 segment;
	uint32 position; /* among the items that its segment is asked about */
} Membership;

typedef struct Memberships
{
	ItemTable segments; /* the value is how many of the items are in it, a uint32 */
	List *rows;         /* of Membership */
} Memberships;

static void
add_memberships(const StoredItem *item, void *context)
{
	Memberships *memberships = context;
	Text name = {pnstrdup(item->item.data, item->item.length), item->item.length};

	for (int i = 0; i < item->segment_count; i++)
	{
		uint32 segment = items_number(&memberships->segments, item->segments[i]);
		uint32 *members = items_value(&memberships->segments, segment);
		Membership *row = palloc(sizeof(Membership));

		*row = (Membership){name, segment, (*members)++};
		memberships->rows = lappend(memberships->rows, row);
	}
}

static Memberships
load_memberships(const RankingList *list, Datum items)
{
	Memberships memberships = {0};
	QueryScope scope = committed_begin();

	items_init(&memberships.segments, sizeof(uint32));
	stored_items_visit_given(list, items, add_memberships, &memberships);
	committed_end(scope);
	return memberships;
}

/* Returns an answer for each segment. */
static RankingAnswer *
ask_segments(RankingId id, const Memberships *memberships)
{
	const ItemTable *segments = &memberships->segments;
	Ranking *rankings = palloc(segments->count * sizeof(Ranking));
	RankingQuestion *questions = palloc(segments->count * sizeof(RankingQuestion));
	Text **items = palloc(segments->count * sizeof(Text *));
	ListCell *cell;

	for (uint32 i = 0; i < segments->count; i++)
	{
		uint32 members = *(uint32 *) items_value(segments, i);

		items[i] = palloc(members * sizeof(Text));
		rankings[i] = (Ranking){id, items_text(segments, i)};
		questions[i] = (RankingQuestion){.kind = ASK_RANKS, .count = members, .items = items[i]};
	}
	foreach (cell, memberships->rows)
	{
		const Membership *row = lfirst(cell);

		items[row->segment][row->position] = row->item;
	}
	return ranking_ask_all(rankings, questions, (int) segments->count);
}

PG_FUNCTION_INFO_V1(ranking_segment_ranks);

Datum
ranking_segment_ranks(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	RankingId id = window_argument(fcinfo, list_argument(fcinfo), 2, 3).id;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (PG_ARGISNULL(1))
		return (Datum) 0;

	Memberships memberships = load_memberships(id.list, PG_GETARG_DATUM(1));
	RankingAnswer *answers = ask_segments(id, &memberships);

	foreach (cell, memberships.rows)
	{
		const Membership *row = lfirst(cell);
		const Entry *entry = &answers[row->segment].entries[row->position];
		Datum values[] = {text_to_datum(row->item),
		                  text_to_datum(items_text(&memberships.segments, row->segment)),
		                  Int64GetDatum(entry->rank), Float8GetDatum(entry->score)};
		bool nulls[] = {false, false, entry->rank == 0, entry->rank == 0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
