/* The stage for work that can wait a little: old ids, leaders, history, expiry and compaction. */
#ifndef RANKING_UPKEEP_H
#define RANKING_UPKEEP_H

#include "worker/count/id_log.h"
#include "worker/publish/scoreboard.h"

typedef struct Upkeep Upkeep;

/* What the upkeep needs to know about the earlier stages. */
typedef struct UpkeepState
{
	int64 applied_sequence;
	TimestampTz read_until; /* no message that waits is older; DT_NOEND if none waits */
	bool has_backlog;
	bool is_replaying;
	bool sync_is_waiting;
} UpkeepState;

typedef enum UpkeepJob
{
	UPKEEP_FORGET_IDS,     /* needs the journal applied */
	UPKEEP_FORGET_USERS,   /* likewise */
	UPKEEP_CHOOSE_LEADERS, /* likewise */
	UPKEEP_WRITE_HISTORY,  /* needs all that has been counted to be committed, too */
	UPKEEP_MERGE_IDS,
	UPKEEP_COMPACT /* is chosen when nothing else is due, and may find nothing to do */
} UpkeepJob;

extern Upkeep *upkeep_create(Worker *worker, IdLog *ids, Scoreboard *scoreboard);

/* A window has closed, or the clock has jumped. */
extern void upkeep_note_turn(Upkeep *upkeep);

/* Chunks of this size have been added to the windows' trees. */
extern void upkeep_note_chunks(Upkeep *upkeep, int64 bytes);

extern UpkeepJob upkeep_next_job(const Upkeep *upkeep, UpkeepState state);

/* Outside any transaction: does one bounded piece of the job. Returns whether there was any. */
extern bool upkeep_run(Upkeep *upkeep, UpkeepJob job, UpkeepState state);

#endif
