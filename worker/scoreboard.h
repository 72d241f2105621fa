/* The exact scores of the windows that are published, in memory. */
#ifndef RANKING_SCOREBOARD_H
#define RANKING_SCOREBOARD_H

#include "nodes/pg_list.h"

#include "common/scoring/formula.h"
#include "common/scoring/score.h"

/* One window's scores. */
typedef struct Sheet
{
	MemoryContext context;
	Window window;
	Formula formula;
	Column column;
	bool loaded;
	bool upcoming; /* its window has yet to open */

	/* Under carry_top: the totals that each term now contributes, and whether they are outdated. */
	Text leaders[MAX_TERMS];
	bool leaders_are_stale[MAX_TERMS];

	struct Outlet *outlet; /* the publisher's */
} Sheet;

/* Numbers every item in any sheet. Each entry's value is its profile in the catalog, a uint32. */
extern ItemTable ScoreboardItems;

extern void scoreboard_init(void);
extern List *scoreboard_sheets(void);

/* When the clock will next call for other sheets. */
extern TimestampTz scoreboard_next_turn(void);

/* Whether it does now. */
extern bool scoreboard_must_turn(void);

/* In a transaction, with no load under way: drops the sheets that are over and starts new ones. */
extern void scoreboard_turn(void);

/* While sheets are being loaded, no stored chunk may be deleted. */
extern bool scoreboard_is_loading(void);
extern void scoreboard_load_some(void); /* in a transaction */

/* A chunk that is being committed to each of these stored windows. */
extern void scoreboard_add(const Window *windows, int count, Text chunk);

/* Under carry_top. Choosing leaders reads a whole window, so the caller paces it. */
extern bool scoreboard_leaders_are_stale(void);
extern void scoreboard_choose_leaders(void); /* in a transaction of its own */

/* For a change to the item's segments or hiding. */
extern void scoreboard_touch(uint32 item);

#endif
