/* Keeps the trees of stored totals in shape, a small step at a time. */
#ifndef RANKING_COMPACTION_H
#define RANKING_COMPACTION_H

extern void compaction_note_append(int64 bytes);

/*
 * Does one step, in a transaction of its own, if any is due; returns whether it did. During a
 * backlog it lets a good deal pile up first, since large steps cost less for each event.
 */
extern bool compaction_step(bool backlog);

#endif
