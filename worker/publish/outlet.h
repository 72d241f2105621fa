/*
 * One sheet's sets in Redis, and the round that is being sent to them.
 *
 * A round freezes the sheet's changes, sends all of them, and then renews the fresh key. Changes
 * meanwhile wait for the next round, so a backlog or an outage costs one write an item.
 */
#ifndef RANKING_OUTLET_H
#define RANKING_OUTLET_H

#include "worker/publish/round.h"

typedef struct Outlet
{
	MemoryContext context;
	Sheet *sheet; /* NULL once dropped */
	struct Set **sets;
	uint32 set_count;
	uint32 set_capacity;
	int unanswered; /* commands */
	int in_flight;  /* their weight, in members */
	bool has_lost;  /* a set was found missing, and no round has put it back yet */
	bool is_whole;  /* the last round left every set in place */
	bool is_staged; /* the last round was for a rolling window that had not opened */

	/* The round. */
	bool sending;
	bool stamping;
	MemoryContext round_context;
	Round round;
	uint32 next_write;
	uint32 next_set;
	uint32 probe_from; /* the segments that are checked even if nothing is written to them */
	uint32 probe_to;
	int64 sequence;
	int64 expiry_ms;
	int64 started_ms;
	int64 finished_ms;
	int64 repaired_ms; /* when a round last began by putting back lost sets */
	uint64 demand;
	uint64 demand_met;
} Outlet;

extern Outlet *outlet_create(Sheet *sheet);

/* Whether a round is called for by more than changed scores. */
extern bool outlet_needs_repair(const Outlet *outlet);

/* Whether its window has yet to open, and no sync is waiting. */
extern bool outlet_is_unhurried(const Outlet *outlet);

/* A demand that is newer than the last one met has every set checked. */
extern void outlet_start_round(Outlet *outlet, uint64 demand);

/* Sends what there is room for. Returns whether it sent anything. */
extern bool outlet_send(Outlet *outlet);

#endif
