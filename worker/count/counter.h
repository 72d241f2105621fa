/*
 * A counter decodes messages, decides what becomes of each event, and gathers those that count
 * until the next commit. Each thread that counts has its own, and they share only the set of ids.
 */
#ifndef RANKING_COUNTER_H
#define RANKING_COUNTER_H

#include "common/formats/transcoder.h"
#include "worker/count/counts.h"
#include "worker/count/staging.h"
#include "worker/worker.h"

typedef struct Counter Counter;

typedef struct CountLimits
{
	AgeLimits ages;
	TimestampTz hourly_from;   /* earlier events count in their day alone */
	TimestampTz minutes_from;  /* earlier events have no five-minute totals */
	TimestampTz minutes_since; /* see Worker */
} CountLimits;

/*
 * These are for the main thread, while no other is using the counter. Creating one takes a
 * transaction and a list of StoredSource; record() is a source of every counter.
 */
extern Counter *counter_create(const Board *board, const List *sources, IdSet *ids);
extern void counter_free(Counter *counter);
extern CountLimits count_limits_now(const Worker *worker);
extern void counter_set_limits(Counter *counter, CountLimits limits);
extern void counter_take(Counter *counter, Counts *counts); /* empties it into counts */

/*
 * Counts lines or takes them back, in every window of their time, unless that is too old to count.
 * It adds to no count of events. Call counter_take in the same transaction.
 */
extern void counter_adjust(Counter *counter, const Adjustment *adjustment);

/* Frees the tables that it has kept for the next batch, unless that has begun. */
extern void counter_shrink(Counter *counter);

/*
 * The rest are for the counter's own thread.
 *
 * This takes messages of one source, and keeps no pointer into them. For each, it sets latest to
 * the time of its latest event that is counted or a duplicate, or to DT_NOBEGIN. It returns how
 * many it has counted, which is all of them unless the next lacks the schema of
 * counter_missing_schema.
 */
extern int counter_count(Counter *counter, const Message *messages, const Origin *origins,
                         int count, TimestampTz *latest);

/* Likewise, but decodes the rewritten messages. A rejected one is kept as it was before. */
extern int counter_count_rewritten(Counter *counter, const Message *messages,
                                   const Message *rewritten, const Origin *origins, int count,
                                   TimestampTz *latest);

extern const SchemaId *counter_missing_schema(const Counter *counter);

/* Gives a source's values as JSON, for its transform, which may be only the first few. */
extern Transcoded counter_transcode(Counter *counter, int32 source_id, Message *messages,
                                    int count);

/* What has gathered since the last counter_take. */
typedef struct CounterLoad
{
	int64 messages;
	int64 counted;
	bool is_full; /* it should be committed before any more is counted */
} CounterLoad;

extern CounterLoad counter_load(Counter *counter, Size max_bytes);

/* Does most of counter_take's work beforehand, so that the main thread need not. */
extern void counter_pack(Counter *counter);

#endif
