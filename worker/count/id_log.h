/* Keeps the set of ids in step with the stored ones: loads them, forgets old ones, merges rows. */
#ifndef RANKING_ID_LOG_H
#define RANKING_ID_LOG_H

#include "common/storage/batch.h"
#include "worker/count/id_set.h"

typedef struct IdLog IdLog;

/* Needs a transaction. */
extern IdLog *id_log_create(const Board *board, IdSet *set);
extern bool id_log_is_loaded(const IdLog *log);

/*
 * Prepares the set for the ids that are still to come, which it guesses from how many messages have
 * been read and how many are waiting. memory is what the whole worker may use.
 */
extern void id_log_expect(IdLog *log, int64 read, int64 waiting, int64 memory);

/* Tells it of a batch whose ids are being committed. */
extern void id_log_note(IdLog *log, const Batch *batch);

/* Whether any ids were counted before this time, or are past the board's limit. */
extern bool id_log_must_forget(const IdLog *log, TimestampTz counted_before);

/* Whether rows have been added since they were last merged. */
extern bool id_log_may_merge(const IdLog *log);

/*
 * Each of these does a bounded amount of work, in the caller's transaction. Loading and forgetting
 * need the journal to be empty. A result of true means that there may be more to do.
 */
extern void id_log_load_some(IdLog *log);
extern bool id_log_forget_some(IdLog *log, TimestampTz counted_before);
extern bool id_log_merge_some(IdLog *log);

#endif
