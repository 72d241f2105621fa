/* Fetches each wanted schema by itself, so that one which can't be had holds up no other. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/formats/fetch.h"
#include "common/storage/schemas.h"
#include "worker/consume/schema_loader.h"

#define STEP_MS 5
#define RETRY_MS 1000
#define PATIENCE_MS 2000

/* A short timeout gets past a dead connection, and a long one lets a slow registry answer. */
#define FIRST_TIMEOUT_MS 5000
#define LAST_TIMEOUT_MS 40000

typedef struct WantedSchema
{
	const StoredSource *source;
	SchemaId id;
	int64 tried_ms; /* when the last try began or failed; 0 before the first */
	int timeout_ms;
	MemoryContext context; /* of the try */
	SchemaFetch *fetch;    /* NULL between tries */
	char failure[TROUBLE_BYTES];
} WantedSchema;

struct SchemaLoader
{
	Worker *worker;
	List *wanted;
};

SchemaLoader *
schema_loader_create(Worker *worker, const List *sources)
{
	SchemaLoader *loader = palloc0(sizeof(SchemaLoader));
	ListCell *cell;

	loader->worker = worker;
	foreach (cell, sources)
	{
		StoredSource *source = lfirst(cell);

		source->schemas = schema_set_create(source->format, source->schema, source->cluster);

		/* If this fails, it is tried again and reported when a partition waits for it. */
		if (source->schema != NULL)
			schema_set_add_own(source->schemas);
	}
	return loader;
}

static void
want(SchemaLoader *loader, const StoredSource *source, const SchemaId *id)
{
	ListCell *cell;

	foreach (cell, loader->wanted)
	{
		const WantedSchema *wanted = lfirst(cell);

		if (wanted->source == source && schema_id_equal(&wanted->id, id))
			return;
	}

	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(loader));
	WantedSchema *wanted = palloc(sizeof(WantedSchema));

	*wanted = (WantedSchema){.source = source, .id = *id, .timeout_ms = FIRST_TIMEOUT_MS};
	wanted->context =
		AllocSetContextCreate(CurrentMemoryContext, "ranking schema fetch", ALLOCSET_DEFAULT_SIZES);
	loader->wanted = lappend(loader->wanted, wanted);
	MemoryContextSwitchTo(caller);
}

bool
schema_loader_look(SchemaLoader *loader, const Topics *topics)
{
	bool has_resumed = false;
	ListCell *cell;

	foreach (cell, topics->partitions)
	{
		Partition *partition = lfirst(cell);
		const StoredSource *source = topics->topics[partition->topic_index].source;

		if (!partition->waits_for_schema)
			continue;
		if (schema_set_find(source->schemas, &partition->schema_id) == NULL)
			want(loader, source, &partition->schema_id);
		else
		{
			partition_resume(partition);
			has_resumed = true;
		}
	}
	return has_resumed;
}

static void
note_failure(WantedSchema *wanted, const char *cause)
{
	snprintf(wanted->failure, sizeof(wanted->failure), "%s waits: %s", wanted->source->description,
	         cause);
}

static void
note_fetch_failure(WantedSchema *wanted, const char *failure)
{
	note_failure(wanted, schema_fetch_describe(wanted->source->schemas, &wanted->id, failure));
}

/* These return whether the schema is now in its set. */
static bool
begin_try(Worker *worker, WantedSchema *wanted)
{
	SchemaSet *set = wanted->source->schemas;

	wanted->tried_ms = clock_ms();
	if (set->own_text != NULL)
	{
		const char *fault = schema_set_add_own(set);

		if (fault != NULL)
			note_failure(wanted, fault);
		return fault == NULL;
	}
	if (schema_registry_has_changed(set))
		worker_restart(worker);
	transaction_begin_reading(worker);

	bool is_stored = schema_load(worker->board, set, &wanted->id);

	transaction_commit(worker);
	if (!is_stored)
		wanted->fetch = schema_fetch_begin(set, &wanted->id, wanted->timeout_ms);
	return is_stored;
}

static bool
take_not_found(Worker *worker, WantedSchema *wanted)
{
	transaction_begin_reading(worker);

	bool is_skipped = schema_is_skipped(worker->board, &wanted->id);

	transaction_commit(worker);
	if (is_skipped)
		schema_set_add_fault(wanted->source->schemas, &wanted->id, NULL);
	else
		note_fetch_failure(
			wanted,
			psprintf("%s; if the registry is the right one, ranking.skip_schema('%s', '%s') "
		             "has its messages rejected",
		             wanted->fetch->failure, worker->board->name,
		             schema_id_text(&wanted->id).string));
	return is_skipped;
}

/* A schema that can't be compiled is not stored, so the registry is asked for it again. */
static void
take_fetched(Worker *worker, WantedSchema *wanted)
{
	SchemaSet *set = wanted->source->schemas;

	if (schema_set_add(set, &wanted->id, &wanted->fetch->text) == NULL)
	{
		transaction_begin(worker);
		schema_save(worker->board, set, &wanted->id, &wanted->fetch->text);
		transaction_commit_async(worker);
	}
}

static bool
continue_try(Worker *worker, WantedSchema *wanted, int wait_ms)
{
	SchemaFetch *fetch = wanted->fetch;

	if (fetch->state == FETCH_RUNNING)
		formats_module()->fetch_step(fetch, wait_ms);
	if (fetch->state == FETCH_RUNNING)
	{
		if (*wanted->failure == '\0' && clock_ms() - wanted->tried_ms >= PATIENCE_MS)
			note_fetch_failure(wanted, "it has not answered yet");
		return false;
	}
	if (fetch->state == FETCH_DONE)
	{
		take_fetched(worker, wanted);
		return true;
	}
	if (fetch->state == FETCH_FAILED)
		note_fetch_failure(wanted, fetch->failure);
	else if (take_not_found(worker, wanted))
		return true;
	if (clock_ms() - wanted->tried_ms >= wanted->timeout_ms)
		wanted->timeout_ms = Min(2 * wanted->timeout_ms, LAST_TIMEOUT_MS);
	wanted->fetch = NULL;
	wanted->tried_ms = clock_ms();
	return false;
}

static bool
step_wanted(Worker *worker, WantedSchema *wanted, int wait_ms)
{
	if (wanted->fetch == NULL && wanted->tried_ms != 0 && clock_ms() - wanted->tried_ms < RETRY_MS)
		return false;

	MemoryContext caller = MemoryContextSwitchTo(wanted->context);
	bool has_come = (wanted->fetch == NULL && begin_try(worker, wanted)) ||
	                (wanted->fetch != NULL && continue_try(worker, wanted, wait_ms));

	MemoryContextSwitchTo(caller);
	if (wanted->fetch == NULL)
		MemoryContextReset(wanted->context);
	return has_come;
}

bool
schema_loader_step(SchemaLoader *loader)
{
	bool has_any_come = false;
	ListCell *cell;

	foreach (cell, loader->wanted)
	{
		WantedSchema *wanted = lfirst(cell);

		if (!step_wanted(loader->worker, wanted, STEP_MS / list_length(loader->wanted)))
			continue;
		loader->wanted = foreach_delete_current(loader->wanted, cell);
		MemoryContextDelete(wanted->context);
		pfree(wanted);
		has_any_come = true;
	}
	return has_any_come;
}

const char *
schema_loader_failure(const SchemaLoader *loader)
{
	ListCell *cell;

	foreach (cell, loader->wanted)
		if (*((WantedSchema *) lfirst(cell))->failure != '\0')
			return ((WantedSchema *) lfirst(cell))->failure;
	return NULL;
}
