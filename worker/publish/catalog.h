/*
 * Numbers the board's items, and knows from ranking.items which sets each belongs in. A list that
 * ranks groups has a catalog of its own, whose items are those groups. So have a list's live
 * audiences, as live_audiences.h describes.
 *
 * Sets are numbered too: 0 is the whole board, and the others are segments. Items that are in the
 * same sets share a profile, which lists those sets, so an item's segments cost it four bytes.
 */
#ifndef RANKING_CATALOG_H
#define RANKING_CATALOG_H

#include "common/storage/segments.h"
#include "worker/publish/dictionary.h"
#include "worker/worker.h"

#define WHOLE_BOARD 0
#define PLAIN_PROFILE 0 /* of an item that is in the whole board's set alone */

typedef struct Catalog
{
	Worker *worker;
	MemoryContext context;
	int32 list_id;
	char *name;          /* under which its rows are in ranking.items */
	ItemTable items;     /* the value is the item's profile, a uint32 */
	Dictionary profiles; /* the text is an array of set numbers */
	Dictionary sets;     /* the text is the segment's name */
	uint64 sets_version; /* moves when a segment gains its first item or loses its last */
	uint64 last_set_serial;
	List *sets_to_list;      /* the segments whose rows in ranking._segment may be outdated */
	uint32 emptied_profiles; /* how often one has lost its last item since profiles were freed */
	char *loaded_to;         /* the last item that was loaded, or NULL once all are */
	uint32 needed_items;     /* when they were last counted */
	bool may_have_unused_items;

	/*
	 * In a catalog of live audiences, set 0 is not used, and the text of any other is the
	 * audience's name, a zero byte and the segment's, if it has one. kind is NULL in any other
	 * catalog.
	 */
	const AudienceKind *kind;
	bool lacks_audiences; /* there was no room for some */
} Catalog;

typedef struct SetList
{
	const uint32 *sets; /* ascending */
	int count;          /* 0 for a hidden item */
} SetList;

/* Takes the list whose items, groups or audiences it numbers. */
extern Catalog *catalog_create(Worker *worker, const RankingList *list);

extern bool catalog_is_loaded(const Catalog *catalog);
extern void catalog_load_some(Catalog *catalog); /* in transactions of its own */

/* Returns the item's number if it is now in other sets, and otherwise NO_ENTRY. */
extern uint32 catalog_place(Catalog *catalog, const StoredItem *item);

/* Returns whether the item had another profile. */
extern bool catalog_set_profile(Catalog *catalog, uint32 item, uint32 profile);

/* Returns the profile with an audience's set for each set in a profile of another catalog. */
extern uint32 catalog_audience_profile(Catalog *catalog, const char *audience, const Catalog *base,
                                       uint32 base_profile);

/*
 * In a transaction that may write: makes ranking._segment hold the segments that have items. A
 * catalog of audiences only notes the change, and needs no transaction.
 */
extern void catalog_list_segments(Catalog *catalog);

/* One more than the highest set number. Not every number below it is in use. */
extern uint32 catalog_set_count(const Catalog *catalog);

/* Only a set with items is published. The whole board always counts as having some. */
extern bool catalog_set_has_items(const Catalog *catalog, uint32 set);

/* Tells a set from the earlier ones that had its number. */
extern uint64 catalog_set_serial(const Catalog *catalog, uint32 set);
extern Text catalog_segment(const Catalog *catalog, uint32 set); /* absent for the whole board */
extern const char *catalog_audience(const Catalog *catalog, uint32 set); /* or "" */

/*
 * A profile that has lost its items is kept, since Redis may still hold some of them in its sets.
 * Freeing drops those that are not flagged as needed, and the segments that only they name.
 */
extern bool catalog_should_free_profiles(const Catalog *catalog);
extern void catalog_free_profiles(Catalog *catalog, const bool *needed);

/* Keeps the flagged items, and returns the new number of each item or NO_ENTRY. */
extern uint32 *catalog_renumber_items(Catalog *catalog, const bool *needed);

static inline uint32
catalog_profile(const Catalog *catalog, uint32 item)
{
	/* Most boards have only the plain profile, and this saves them a cache miss. */
	return catalog->profiles.end == 1 ? PLAIN_PROFILE
	                                  : *(uint32 *) items_value(&catalog->items, item);
}

static inline SetList
catalog_sets(const Catalog *catalog, uint32 profile)
{
	Text sets = dictionary_text(&catalog->profiles, profile);

	Assert(sets.data != NULL);
	return (SetList){(const uint32 *) sets.data, sets.length / (int) sizeof(uint32)};
}

#endif
