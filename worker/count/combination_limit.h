/*
 * Holds each day to MAX_DAY_COMBINATIONS, so that an attribute with runaway values, such as a
 * session id, fills neither memory nor disk. The whole board's totals are never touched.
 */
#ifndef RANKING_COMBINATION_LIMIT_H
#define RANKING_COMBINATION_LIMIT_H

#include "common/storage/batch.h"
#include "worker/worker.h"

#define MAX_DAY_COMBINATIONS 100000

typedef struct CombinationLimit CombinationLimit;

/* Needs a transaction. */
extern CombinationLimit *combination_limit_create(Worker *worker);

/*
 * In the committing transaction: saves the batch's new combinations, and removes from its
 * breakdowns those that their day has no room for.
 */
extern void combination_limit_apply(CombinationLimit *limit, Batch *batch);

/*
 * In the same transaction: returns NULL if the day has never been full. Otherwise the
 * result is for combination_is_admitted, until the next call.
 */
extern void *combination_limit_full_day(CombinationLimit *limit, TimestampTz day);
extern bool combination_is_admitted(void *full_day, Text combination);

/* Shows a day that has overflowed in the board's status, until 24 hours have passed. */
extern void combination_limit_report(CombinationLimit *limit);

#endif
