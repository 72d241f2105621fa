/*
 * The live audiences of one list and one kind, such as its countries.
 *
 * Most audiences have scores for few of the items, so they do not get a column each. They share a
 * catalog whose entries are pairs of an item and an audience: the audience's number is the entry's
 * tag. Its sets are pairs of an audience and a segment. A window then has one column and one
 * publisher for all of them, and only the pairs that have totals take any memory.
 */
#ifndef RANKING_LIVE_AUDIENCES_H
#define RANKING_LIVE_AUDIENCES_H

#include "worker/publish/list_groups.h"

#define MAX_LIVE_AUDIENCES 5000
#define NO_AUDIENCE NO_ENTRY

typedef struct LiveAudiences
{
	int32 list_id;
	AudienceKind kind;
	Catalog *catalog;    /* deleting its context frees all of this */
	const Catalog *base; /* of the items or groups that the list ranks, with their segments */
	TimestampTz created_at;

	/* The audiences by their values, as in a combination. The value is the name, a char *. */
	ItemTable numbers;

	/*
	 * If the list ranks groups, these are its own groups, a catalog of pairs of an item and an
	 * audience, and the group that each of those pairs is in. Otherwise the first two are NULL.
	 */
	const ListGroups *base_groups;
	Catalog *members;
	ListGroups groups;

	/* The entries before these have been given their sets, and their groups. */
	uint32 placed;
	uint32 placed_members;
	struct CachedProfile *cache;
} LiveAudiences;

/* items is the board's catalog. The groups are NULL unless the list ranks groups. */
extern LiveAudiences *live_audiences_create(const RankingList *list, const AudienceKind *kind,
                                            Catalog *items, const ListGroups *groups);

/* Returns the table in which the items of chunks are numbered. */
static inline ItemTable *
live_audiences_items(const LiveAudiences *audiences)
{
	return &(audiences->members != NULL ? audiences->members : audiences->catalog)->items;
}

/* Returns NO_AUDIENCE if the combination lacks a value, or if there is no room for its audience. */
extern uint32 live_audiences_number(LiveAudiences *audiences, Text combination);

/* The rest take the scoreboard's list of WindowScores. */

/* Gives the entries that scoring has made their groups and sets. Call it after any scoring. */
extern void live_audiences_place_new(LiveAudiences *audiences, List *windows);

/* Follows a change to the groups, segments or hiding of an item or a group with this name. */
extern void live_audiences_follow(LiveAudiences *audiences, List *windows, Text name);

/* Call this when the first windows have been loaded, before their leaders are. */
extern void live_audiences_finish_loading(LiveAudiences *audiences, List *windows);

/* Call this when any catalog has freed profiles. */
extern void live_audiences_forget_profiles(LiveAudiences *audiences);

/* For freeing the unused entries of a catalog, which need not be one of its own. */
extern void live_audiences_flag(const LiveAudiences *audiences, const Catalog *catalog,
                                bool *needed);
extern void live_audiences_renumber(LiveAudiences *audiences, const Catalog *catalog,
                                    const uint32 *numbers);

#endif
