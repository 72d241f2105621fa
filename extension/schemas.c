/* Checks a source's schema, and fetches schemas for parse and for retry_rejected. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/formats/fetch.h"
#include "common/formats/transcoder.h"
#include "common/kafka/properties.h"
#include "common/storage/boards.h"
#include "common/storage/schemas.h"
#include "common/storage/sources.h"
#include "extension/schemas.h"

#define TIMEOUT_MS 10000
#define STEP_MS 20

/* Damaged messages may each name another schema. A later retry gets to the rest. */
#define MOST_FETCHED_FOR_A_RETRY 100

PG_FUNCTION_INFO_V1(ranking_check_schema);
PG_FUNCTION_INFO_V1(ranking_fetch_rejected_schemas);

/* A cancel ends the fetch, as it deletes the current context. */
static const SchemaFetch *
fetch_and_wait(const SchemaSet *set, const SchemaId *id)
{
	SchemaFetch *fetch = schema_fetch_begin(set, id, TIMEOUT_MS);

	while (fetch->state == FETCH_RUNNING)
	{
		CHECK_FOR_INTERRUPTS();
		formats_module()->fetch_step(fetch, STEP_MS);
	}
	return fetch;
}

static void
require_own_schema(SchemaSet *set)
{
	const char *missing = formats_module_load();
	const char *fault = missing != NULL ? missing : schema_set_add_own(set);

	if (fault != NULL)
		ereport(ERROR,
		        errcode(missing ? ERRCODE_FEATURE_NOT_SUPPORTED : ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s", fault));
}

/* It stores nothing, as parse also runs on a standby and for roles that may only read. */
static void
load_or_fetch(SchemaSet *set, const SchemaId *id)
{
	const Board *board = set->load_context;
	QueryScope scope = query_begin();
	bool is_stored = schema_load(board, set, id);
	bool is_skipped = schema_is_skipped(board, id);

	query_end(scope);
	if (is_stored)
		return;

	const SchemaFetch *fetch = fetch_and_wait(set, id);

	if (fetch->state == FETCH_DONE)
		schema_set_add(set, id, &fetch->text);
	else if (fetch->state == FETCH_NOT_FOUND && is_skipped)
		schema_set_add_fault(set, id, NULL);
	else
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
		        errmsg("%s", schema_fetch_describe(set, id, fetch->failure)));
}

Message
message_as_json(const Board *board, const Decoder *decoder, const Message *message,
                FormatArguments arguments)
{
	const char *cluster = arguments.cluster != NULL ? arguments.cluster : "";

	kafka_require_cluster(cluster);

	SchemaSet *set = schema_set_create(arguments.format, arguments.schema, cluster);

	if (set == NULL)
		return *message;
	if (set->own_text != NULL)
		require_own_schema(set);
	set->load = load_or_fetch;
	set->load_context = board;
	return *transcoder_run(transcoder_create(set, decoder), TRANSCODE_BOTH, message, 1, 1).messages;
}

/* _check_schema(format, schema) */
Datum
ranking_check_schema(PG_FUNCTION_ARGS)
{
	const char *format = PG_ARGISNULL(0) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(0));
	const char *schema = PG_ARGISNULL(1) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(1));
	SchemaSet *set =
		format != NULL || schema != NULL ? schema_set_create(format, schema, "") : NULL;
	const char *missing = set != NULL ? formats_module_load() : NULL;

	if (missing != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("%s", missing));
	if (schema != NULL)
		require_own_schema(set);
	PG_RETURN_VOID();
}

/* One source's part in a retry. */
typedef struct Retry
{
	const Board *board;
	SchemaSet *set;
	bool has_failed; /* the registry can't be reached, so no more is asked of it */
	bool has_replaced;
} Retry;

/* A stored schema that messages don't fit is fetched again, in case the registry was wrong. */
static void
fetch_and_store(Retry *retry, const RejectedSchema *schema)
{
	SchemaSet *set = retry->set;
	const SchemaId *id = &schema->id;
	bool is_stored = schema_load(retry->board, set, id);

	if (is_stored && !schema->has_misfits)
		return;

	const SchemaFetch *fetch = fetch_and_wait(set, id);
	const char *fault = fetch->state == FETCH_DONE ? schema_set_add(set, id, &fetch->text)
	                                               : schema_fetch_describe(set, id, fetch->failure);

	retry->has_failed = fetch->state == FETCH_FAILED;
	if (fault != NULL)
		ereport(WARNING, errmsg("%s", fault), errdetail("Its messages will be rejected again."));
	else if (schema_save(retry->board, set, id, &fetch->text) && is_stored)
	{
		retry->has_replaced = true;
		ereport(WARNING, errmsg("schema %s has changed in the registry", schema_id_text(id).string),
		        errhint("If the stored one has counted any messages, call ranking.replay."));
	}
}

static bool
fetch_for_source(const Board *board, const StoredSource *source)
{
	Retry retry = {board, schema_set_create(source->format, source->schema, source->cluster)};
	ListCell *cell;

	if (retry.set == NULL || retry.set->own_text != NULL)
		return false;

	bool reads_key = decoder_reads_key(decoder_create(board, source->mapping));
	MemoryContext each =
		AllocSetContextCreate(CurrentMemoryContext, "ranking schema fetch", ALLOCSET_DEFAULT_SIZES);

	foreach (cell, schemas_of_rejected(board, source->id, reads_key, MOST_FETCHED_FOR_A_RETRY))
	{
		MemoryContext caller = MemoryContextSwitchTo(each);

		fetch_and_store(&retry, lfirst(cell));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(each);
		if (retry.has_failed)
			break;
	}
	return retry.has_replaced;
}

Datum
ranking_fetch_rejected_schemas(PG_FUNCTION_ARGS)
{
	const Board *board = board_argument(fcinfo);
	QueryScope scope = query_begin();
	bool has_replaced = false;
	ListCell *cell;

	foreach (cell, sources_load(board))
		if (((StoredSource *) lfirst(cell))->topic != NULL)
			has_replaced |= fetch_for_source(board, lfirst(cell));
	query_end(scope);
	PG_RETURN_BOOL(has_replaced);
}
