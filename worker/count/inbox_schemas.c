/* Loads the inbox's schemas from PostgreSQL as they are met. */
#include "postgres.h"

#include "common/storage/schemas.h"
#include "worker/count/inbox_schemas.h"

static void
load_stored(SchemaSet *set, const SchemaId *id)
{
	const char *fault = NULL;

	if (set->own_text != NULL)
		fault = schema_set_add_own(set);
	else if (!schema_load(set->load_context, set, id))
		fault = psprintf("schema %s could not be fetched from the registry; call "
		                 "ranking.retry_rejected once it can",
		                 schema_id_text(id).string);
	if (fault != NULL)
		schema_set_add_fault(set, id, fault);
}

List *
inbox_schemas_attach(const Board *board, const List *sources)
{
	List *copies = NIL;
	ListCell *cell;

	foreach (cell, sources)
	{
		StoredSource *copy =
			memcpy(palloc(sizeof(StoredSource)), lfirst(cell), sizeof(StoredSource));

		copy->schemas = copy->topic != NULL
		                    ? schema_set_create(copy->format, copy->schema, copy->cluster)
		                    : NULL;
		if (copy->schemas != NULL)
		{
			copy->schemas->load = load_stored;
			copy->schemas->load_context = board;
		}
		copies = lappend(copies, copy);
	}
	return copies;
}

void
inbox_schemas_refresh(const List *sources)
{
	ListCell *cell;

	foreach (cell, sources)
		if (((StoredSource *) lfirst(cell))->schemas != NULL)
			schema_set_forget_faults(((StoredSource *) lfirst(cell))->schemas);
}
