/*
 * Fills new windows from the stored totals.
 *
 * A window is loaded from a list of the chunks that were stored at its turn, a few at a time, while
 * counting goes on. Chunks committed since then are added to it as to every other window.
 */
#ifndef RANKING_LOADER_H
#define RANKING_LOADER_H

#include "worker/publish/window_scores.h"

typedef struct Loader
{
	MemoryContext context;
	List *loads; /* the stored chunks that are still to be added */
	int64 paused_ms;
} Loader;

/* The functions here need a transaction. They take the scoreboard's list of WindowScores. */

/* Lists the chunks that the windows which are not loaded need. */
extern void loader_plan(Loader *loader, List *windows);

/* Adds some of them, with the numbers that items gives. Returns true after the last. */
extern bool loader_step(Loader *loader, List *windows, ItemTable *items);

/*
 * Brings some leaders up to date. Each term reads a whole stored window, so a pass over all of them
 * takes several calls, and next_term, at first 0, keeps the place. Returns true at the end of a
 * pass.
 */
extern bool load_some_leaders(List *windows, int *next_term);

#endif
