/* Hands each part of a breakdown to the columns whose audience it is in. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/storage/leaders.h"
#include "common/storage/tree.h"
#include "worker/publish/breakdown_scoring.h"

/* The columns that take the same parts, and number their items in the same table. */
typedef struct BreakdownTarget
{
	const Audience *audience; /* the list's own, or NULL */
	LiveAudiences *audiences; /* or NULL */
	Scoring scoring;
} BreakdownTarget;

static BreakdownTarget
target_for(const WindowScores *scores, ItemTable *items)
{
	const RankingList *list = scores->id.list;

	return (BreakdownTarget){
		list->audience,
		scores->audiences,
		{list->board, scores->audiences != NULL ? live_audiences_items(scores->audiences) : items}};
}

void
breakdown_scoring_add(BreakdownScoring *scoring, WindowScores *scores, Window stored)
{
	BreakdownTarget wanted = target_for(scores, scoring->items);
	ListCell *cell;

	foreach (cell, scoring->targets)
	{
		BreakdownTarget *target = lfirst(cell);

		if (target->audience == wanted.audience && target->audiences == wanted.audiences)
		{
			window_scores_take_part(scores, stored, &target->scoring);
			return;
		}
	}
	window_scores_take_part(scores, stored, &wanted.scoring);
	if (wanted.scoring.share_count > 0)
		scoring->targets =
			lappend(scoring->targets, memcpy(palloc(sizeof(wanted)), &wanted, sizeof(wanted)));
}

/* Returns whether the target takes a combination's part. If so, it sets the tag for that part. */
static bool
takes_part(BreakdownTarget *target, Text combination)
{
	if (target->audience != NULL && !audience_matches(target->audience, combination))
		return false;

	uint32 number =
		target->audiences != NULL ? live_audiences_number(target->audiences, combination) : 0;

	target->scoring.tag = (uint16) number;
	return number != NO_AUDIENCE;
}

static void
score_for_target(Text breakdown, void *context)
{
	BreakdownTarget *target = context;
	BreakdownReader reader = breakdown_open(breakdown);
	BreakdownPart part;

	while (breakdown_next(&reader, &part))
		if (takes_part(target, part.combination))
			score_chunk(part.chunk, &target->scoring);
}

void
score_breakdown(Text breakdown, void *context)
{
	const BreakdownScoring *scoring = context;
	ListCell *cell;

	foreach (cell, scoring->targets)
	{
		BreakdownTarget *target = lfirst(cell);

		score_for_target(breakdown, target);
		if (target->audiences != NULL)
			live_audiences_place_new(target->audiences, scoring->windows);
	}
}

typedef struct AudienceLeaders
{
	BreakdownTarget target;
	Column own;     /* each entry's sum in the stored window */
	Column members; /* likewise, if the list ranks groups */
	BreakdownTally totals;
} AudienceLeaders;

static void
gather_part(AudienceLeaders *leaders, Text chunk)
{
	const Scoring *scoring = &leaders->target.scoring;
	Text tag = {(const char *) &scoring->tag, sizeof(scoring->tag)};
	ChunkReader reader = chunk_open(chunk);
	ChunkEntry entry;

	while (chunk_next(&reader, &entry))
		if (leaders_claim(&leaders->own, scoring->items, scoring->tag, &entry))
			breakdown_tally_add(&leaders->totals, breakdown_tally_number(&leaders->totals, tag),
			                    &entry);
}

static void
gather_leaders(Text breakdown, void *context)
{
	AudienceLeaders *leaders = context;
	BreakdownReader reader = breakdown_open(breakdown);
	BreakdownPart part;

	while (breakdown_next(&reader, &part))
		if (takes_part(&leaders->target, part.combination))
			gather_part(leaders, part.chunk);
}

/* Items get their groups only after they have been scored, so the groups' sums are added up last.
 */
static void
sum_stored_window(AudienceLeaders *leaders, List *windows, int64 window_id)
{
	const Grouping *grouping = leaders->own.grouping;

	scoring_add_term(&leaders->target.scoring, grouping != NULL ? &leaders->members : &leaders->own,
	                 (Term){.factor = 1, .kind = TERM_OWN});
	tree_visit_all(breakdown_tree(window_id), score_for_target, &leaders->target);
	live_audiences_place_new(leaders->target.audiences, windows);
	for (uint32 member = 0; grouping != NULL && member < grouping->items->count; member++)
		column_regroup(&leaders->own, member, NO_GROUP, grouping_find(grouping, member));
}

Text
audience_leaders(List *windows, const WindowScores *scores, int64 window_id)
{
	ByteBuffer result = {CurrentMemoryContext};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "ranking leaders", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const RankingList *list = scores->id.list;
	AudienceLeaders leaders = {.target = target_for(scores, NULL),
	                           .own = {scratch, list, scores->column.grouping, &leaders.members},
	                           .members = {scratch, list}};

	sum_stored_window(&leaders, windows, window_id);
	leaders_mark(&leaders.own, &scores->catalog->items, scores->audiences->numbers.count);
	tree_visit_all(breakdown_tree(window_id), gather_leaders, &leaders);
	breakdown_tally_pack(&leaders.totals, &result);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return buffer_text(&result);
}
