/* The schemas that a board has fetched from registries. These functions need a query scope. */
#ifndef RANKING_STORED_SCHEMAS_H
#define RANKING_STORED_SCHEMAS_H

#include "nodes/pg_list.h"

#include "common/formats/schema_set.h"
#include "common/scoring/board.h"

/* Adds a schema to the set if it is stored and the module can be loaded. Returns whether it has. */
extern bool schema_load(const Board *board, SchemaSet *set, const SchemaId *id);

/* Returns false, and stores nothing, if this very text is what is stored already. */
extern bool schema_save(const Board *board, const SchemaSet *set, const SchemaId *id,
                        const SchemaText *text);

/* Whether skip_schema has been called for it. */
extern bool schema_is_skipped(const Board *board, const SchemaId *id);

typedef struct RejectedSchema
{
	SchemaId id;
	bool has_misfits; /* some of the messages did not fit their schemas */
} RejectedSchema;

/* The schemas that a source's rejected messages name, the commonest first. */
extern List *schemas_of_rejected(const Board *board, int32 source_id, bool of_keys, int limit);

#endif
