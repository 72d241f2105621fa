/*
 * Messages that wait for a transform, and their results as those arrive. A job's owner, which may
 * be any thread, creates it and reads the results. The transformer adds them, on the main thread.
 */
#ifndef RANKING_TRANSFORM_JOB_H
#define RANKING_TRANSFORM_JOB_H

#include "common/decode/message.h"

typedef struct TransformJob TransformJob;

/* These are for the owner. This one copies the payloads. Tombstones and faults pass unchanged. */
extern TransformJob *transform_job_create(const Message *messages, int count);

/* Has a byte written to this pipe when results arrive. Call it before submitting the job. */
extern void transform_job_set_pipe(TransformJob *job, int wake_fd);

/* How many of the leading messages have their results. */
extern int transform_job_done(const TransformJob *job);

/*
 * Takes the job's messages from number first on, and returns copies that have the results for
 * payloads. They last until the next call, which may not go back to earlier messages.
 */
extern const Message *transform_job_results(TransformJob *job, const Message *messages, int first,
                                            int count);

/* Gives up a job that has been submitted, whether or not it is done. */
extern void transform_job_release(TransformJob *job);

/* The rest are for the transformer. A table's row that gives nothing counts as deleted. */
extern void job_take_nothing_as_tombstone(TransformJob *job);

extern Text job_unanswered_entries(const TransformJob *job);
extern void job_add_results(TransformJob *job, Text entries);
extern bool job_is_finished(const TransformJob *job);
extern bool job_is_released(TransformJob *job);

/* The bytes of the results that an owner with a pipe has yet to get past. */
extern Size job_unread_bytes(TransformJob *job);
extern void job_free(TransformJob *job);

#endif
