/* A board's sources, and the counts that show whether their mappings fit. */
#ifndef RANKING_STORED_SOURCES_H
#define RANKING_STORED_SOURCES_H

#include "utils/jsonb.h"

#include "common/storage/batch.h"
#include "common/storage/origin.h"
#include "common/storage/query.h"

/* A transform as it was set. It goes by names, so that it survives a dump and restore. */
typedef struct StoredTransform
{
	const char *function;    /* with its schema, and quoted */
	const char *role;        /* who set it */
	const char *owner;       /* who owned the function then */
	const char *search_path; /* of the session that set it */
} StoredTransform;

/* See ranking._source and ranking._source_tally. */
typedef struct StoredSource
{
	int32 id;
	const char *topic;      /* NULL for record() and for a table */
	Jsonb *mapping;         /* NULL for record() */
	TimestampTz start_time; /* DT_NOBEGIN for the beginning */
	OutcomeCounts outcomes;
	int64 misses;
	double rejected_share;
	const char *last_reason;
	const char *cluster;        /* empty for the default one */
	StoredTransform *transform; /* NULL if it has none, and likewise the next three */
	const char *format;
	const char *schema;
	const char *relation;
	const char *description; /* for messages, such as: topic "a" on cluster "eu" */

	/* The worker sets this if the messages may be Avro or Protobuf. */
	struct SchemaSet *schemas;
} StoredSource;

/* Those that are not dropped, in order of id, copied into the current context. */
extern List *sources_load(const Board *board);

/* Returns the value for ranking._source.transform. NULL gives JSON's null. */
extern Datum transform_to_datum(const StoredTransform *transform);

/* Calls the function in schema ranking whose name is this one's after an underscore. */
extern void source_call_body(const char *function, const Argument *arguments, int count);

extern void source_add_counts(const SourceCounts *counts);

/* absences is a JSON object of counts to add, in which a key may be repeated. */
extern void source_save_misses(int32 source_id, int64 misses, const char *last_reason,
                               const char *absences);

/* See ranking._source_users. The source's counts must have been added before. */
extern void source_save_users(int32 source_id, float4 no_user_share, float4 top_user_share);

extern void source_save_rejected_share(int32 source_id, double share);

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
