/*
 * One window's sets in Redis, and the update that is being sent to them.
 *
 * An update freezes the window's changes, sends all of them, and then renews the fresh key. Later
 * changes wait for the next update, so a backlog or an outage costs one write for each item.
 */
#ifndef RANKING_WINDOW_PUBLISHER_H
#define RANKING_WINDOW_PUBLISHER_H

#include "worker/publish/set.h"

/* The update that is being sent, or else the last one. */
typedef struct Update
{
	bool is_sending;
	bool is_stamping; /* all is written, and the fresh key is on its way */
	WriteList list;
	uint32 next_write;
	uint32 next_set;
	uint32 probe_from; /* these segments are checked even if nothing is written to them */
	uint32 probe_to;
	int64 started_ms;

	/* These say which state of the board the update reflects. */
	int64 sequence;
	int64 revision;
	uint64 sets_version;
	uint64 demand;
} Update;

typedef struct WindowPublisher
{
	MemoryContext context;
	WindowScores *scores; /* NULL once it is retired */
	uint64 serial;        /* of the scores, which a turn of the scoreboard may have freed */
	SetGroup group;
	Set **sets; /* by set number; NULL for one that is not published */
	uint32 set_count;
	uint32 set_capacity;
	Update update;

	int64 finished_ms; /* when the last update ended, or 0 */
	int64 repaired_ms; /* when an update last began by putting back lost sets */
	bool may_build;    /* the board was seen to stand after it became clear that sets are missing */

	/* These are of the last update that left every set whole. */
	uint64 demand_met;
	int64 revision_met;
} WindowPublisher;

extern WindowPublisher *window_publisher_create(MemoryContext parent, WindowScores *scores,
                                                OwnedKeys *owned);

/* Returns the key of one of the sets of a window's catalog. */
extern char *window_set_key(const WindowScores *scores, uint32 set);

/* Detaches it from its scores. Its context may be deleted once no reply can come. */
extern void window_publisher_retire(WindowPublisher *window);

/* Whether the next update will build, install or delete sets, apart from writing scores. */
extern bool window_publisher_must_build(const WindowPublisher *window);

/* If the demand is newer than the last one that was met, every set is checked. */
extern void window_publisher_start(WindowPublisher *window, int64 sequence, uint64 demand);

/* Sends what there is room for, which is less unless it is urgent. Returns whether it sent any. */
extern bool window_publisher_send(WindowPublisher *window, bool is_urgent);

/* Keeps the window's sets from the next sweep. */
extern void window_publisher_keep_sets(const WindowPublisher *window);

/* For scoreboard_free_items: these flag, and then renumber, the items of the unsent writes. */
extern void window_publisher_flag_items(const WindowPublisher *window, bool *needed);
extern void window_publisher_renumber(WindowPublisher *window, const uint32 *numbers);

#endif
