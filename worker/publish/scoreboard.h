/*
 * The exact scores of every published window, in memory.
 *
 * A turn chooses the windows that the clock and the board's settings call for. The scoreboard knows
 * nothing of Redis: the publisher looks at its windows after each turn.
 */
#ifndef RANKING_SCOREBOARD_H
#define RANKING_SCOREBOARD_H

#include "common/storage/batch.h"
#include "worker/publish/live_audiences.h"
#include "worker/publish/loader.h"

typedef struct Scoreboard
{
	Worker *worker;
	Catalog *catalog; /* of the board's items */
	MemoryContext context;
	const Board *board;          /* the settings that the scores are by */
	MemoryContext board_context; /* NULL while those are the worker's own */
	bool keeps_scores;           /* false if there is no Redis to publish them in */

	List *windows;   /* of WindowScores, which only a turn frees */
	List *groups;    /* of ListGroups, likewise */
	List *audiences; /* of LiveAudiences, likewise */
	uint64 last_serial;
	uint64 turns;
	TimestampTz last_turn;
	TimestampTz next_turn;
	Loader loader;
	bool has_unloaded_windows;
	int next_leaders_term; /* a load ends with a pass of load_some_leaders */
} Scoreboard;

extern Scoreboard *scoreboard_create(Worker *worker);

/* Returns the catalog of the board, and those of lists' groups and live audiences. */
extern List *scoreboard_catalogs(const Scoreboard *scoreboard);

/* When the clock will next call for other windows. */
extern TimestampTz scoreboard_next_turn(const Scoreboard *scoreboard);

/* Whether it is time for a turn. No turn is made while windows are being loaded. */
extern bool scoreboard_must_turn(const Scoreboard *scoreboard);
extern void scoreboard_turn(Scoreboard *scoreboard); /* in a transaction of its own */

/* While windows are being loaded, no stored chunk may be deleted. */
extern bool scoreboard_is_loading(const Scoreboard *scoreboard);
extern void scoreboard_load_some(Scoreboard *scoreboard); /* in a transaction of its own */

/* Adds counts that are being committed. */
extern void scoreboard_add(Scoreboard *scoreboard, const WindowCounts *counts);

/* Shows in the board's status whether any list has more audiences than can be live. */
extern void scoreboard_report(const Scoreboard *scoreboard);

/* For carry_top. Choosing leaders reads whole stored windows, so the caller paces it. */
extern bool scoreboard_leaders_are_stale(const Scoreboard *scoreboard);
extern void scoreboard_choose_leaders(Scoreboard *scoreboard); /* in transactions of its own */

/* One step of the same, as load_some_leaders describes. */
extern bool scoreboard_choose_some_leaders(Scoreboard *scoreboard, int *next_term);

/*
 * Freeing items changes the numbers of the others, so the caller flags those whose numbers it
 * holds. It gets the new number of each, or NULL if too few were unused for any to be freed.
 */
extern bool scoreboard_should_free_items(const Scoreboard *scoreboard, const Catalog *catalog);
extern uint32 *scoreboard_free_items(Scoreboard *scoreboard, Catalog *catalog, bool *needed);

#endif
