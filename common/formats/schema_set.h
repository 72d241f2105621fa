/*
 * The schemas of one source that have been compiled so far. The main thread adds them, and any
 * thread may look them up meanwhile, since an entry is complete before it is linked in.
 */
#ifndef RANKING_SCHEMA_SET_H
#define RANKING_SCHEMA_SET_H

#include <stdatomic.h>

#include "common/formats/schema_id.h"

#define SCHEMA_BUCKETS 64

typedef struct SchemaEntry
{
	SchemaId id;
	const Schema *schema; /* NULL if its messages are to be rejected */
	const char *fault; /* why; or NULL too if the registry lacks it and the user has skipped it */
	struct SchemaEntry *next;

	/* An entry with no schema lasts only so long, so that a registry that is mended is noticed. */
	_Atomic int64 until_ms;
} SchemaEntry;

typedef struct SchemaSet
{
	SchemaFormat format;      /* FORMAT_JSON unless the source says that it is binary */
	const char *message_name; /* what follows "protobuf:" in its format, or NULL */
	const char *own_text;     /* in UTF-8; NULL if the schemas come from a registry */
	const char *cluster;
	const char *registry; /* its URL, empty for none, and NULL if that could not be read */

	/* A set that only the main thread uses may have this, which must add the schema, or a fault. */
	void (*load)(struct SchemaSet *set, const SchemaId *id);
	const void *load_context;

	SchemaEntry *_Atomic buckets[SCHEMA_BUCKETS];
} SchemaSet;

/*
 * Makes an empty set in the current context, from a source's settings, which may each be NULL. It
 * returns NULL if every message is plain JSON, and raises an ERROR if the format is malformed.
 */
extern SchemaSet *schema_set_create(const char *format, const char *schema, const char *cluster);

/* Returns NULL if the schema has yet to be added. */
extern const SchemaEntry *schema_set_find(SchemaSet *set, const SchemaId *id);

/*
 * Compiles a registry's schema and adds it, or else adds its fault and returns that. The module
 * must have been loaded.
 */
extern const char *schema_set_add(SchemaSet *set, const SchemaId *id, const SchemaText *text);

/* Has a schema's messages rejected for a while. The fault is NULL for one that is skipped. */
extern void schema_set_add_fault(SchemaSet *set, const SchemaId *id, const char *fault);

/* Adds the source's own schema. If it can't be compiled, it adds nothing and returns why. */
extern const char *schema_set_add_own(SchemaSet *set);

/* Ends the entries that have no schema. */
extern void schema_set_forget_faults(SchemaSet *set);

extern const char *format_name(SchemaFormat format); /* as SQL spells it */

#endif
