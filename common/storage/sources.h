/* A board's sources, and the counts that show whether their mappings fit. */
#ifndef RANKING_STORED_SOURCES_H
#define RANKING_STORED_SOURCES_H

#include "utils/jsonb.h"

#include "common/storage/batch.h"
#include "common/storage/origin.h"

/* See ranking._source and ranking._source_tally. */
typedef struct StoredSource
{
	int32 id;
	const char *topic;      /* NULL for record() */
	Jsonb *mapping;         /* NULL for record() */
	TimestampTz start_time; /* DT_NOBEGIN for the beginning */
	OutcomeCounts outcomes;
	int64 misses;
	const char *last_reason;
} StoredSource;

/* Those that are not dropped, in order of id, copied into the current context. */
extern List *sources_load(const Board *board);

extern void source_add_counts(const SourceCounts *counts);

/* absences is a JSON object of counts to add, in which a key may be repeated. */
extern void source_save_misses(int32 source_id, int64 misses, const char *last_reason,
                               const char *absences);

/* See ranking._ignored. */
typedef struct IgnoredType
{
	Text type;
	const char *reason;
	int64 events;
	int64 weight;
} IgnoredType;

/* A source's ignored types, in order of slot. They last as long as the query scope. */
extern List *ignored_types_load(const Board *board, int32 source_id);
extern void ignored_type_save(const Board *board, int32 source_id, int slot,
                              const IgnoredType *ignored);

#endif
