/* The board's sources: a decoder for each, and the counts that show whether its mapping fits. */
#ifndef RANKING_SOURCES_H
#define RANKING_SOURCES_H

#include "nodes/pg_list.h"

#include "common/decode/decoder.h"

#define RECORD_SOURCE 0

typedef struct Source
{
	int32 id;          /* RECORD_SOURCE for record() */
	const char *topic; /* NULL for record() */
	Decoder *decoder;
} Source;

/* Once, in a transaction. Dropped sources are left out. */
extern void sources_load(void);

extern List *sources_of_kafka(void);
extern Source *source_with_id(int32 id); /* NULL if there is none */

/* Called for every event; a duplicate is noted as counted. */
extern void source_note(Source *source, const Event *event);

/* In the committing transaction. */
extern void sources_save(void);

#endif
