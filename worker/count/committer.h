/* The stage that stores totals, ids, rejected events and offsets, all in one transaction. */
#ifndef RANKING_COMMITTER_H
#define RANKING_COMMITTER_H

#include "worker/count/source_health.h"

typedef struct Committer
{
	Worker *worker;
	SourceHealth *health;
	Bitmapset *used_signals; /* those that are known to be marked as having totals */

	int64 sequence;         /* of the last commit that changed any ranking */
	int64 applied_sequence; /* of the last that is no longer in the journal */
	bool replaying;         /* the totals are not yet fit to be shown */
	int64 committed_ms;
	int64 applied_ms;
} Committer;

/* What else a commit does, besides storing counts. */
typedef struct CommitOptions
{
	bool takes_item_changes;
	bool ends_replay;
	bool must_apply;   /* it leaves nothing in the journal */
	bool must_confirm; /* it waits for the disk and any standby, even if it has no events */
} CommitOptions;

/* Needs a transaction, in which it applies what the last worker left in the journal. */
extern Committer *committer_create(Worker *worker);

/*
 * Starts following the health of the sources in a list of StoredSource. Load the list after
 * committer_create, so that its counts include what was in the journal.
 */
extern void committer_watch_sources(Committer *committer, const List *sources);

/*
 * Stores the counts, and commits the transaction in which they were taken. Returns the bytes of
 * totals that it added to the windows' trees.
 */
extern int64 committer_commit(Committer *committer, Counts *counts, CommitOptions options);

/* How long until the journal should next be applied. */
extern int64 committer_apply_wait_ms(const Committer *committer);

static inline bool
committer_has_journal(const Committer *committer)
{
	return committer->applied_sequence < committer->sequence;
}

#endif
