/* Sets a transform for add_source and its like, and tries one for parse. */
#include "postgres.h"

#include "funcapi.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common/transform/call.h"
#include "extension/transform.h"

PG_FUNCTION_INFO_V1(ranking_call_with_transform);

static int
transform_position(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid *types;
	char **names;
	char *modes;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);

	int count = get_func_arg_info(tuple, &types, &names, &modes);

	ReleaseSysCache(tuple);
	for (int i = 0; i < count && names != NULL; i++)
		if (strcmp(names[i], "transform") == 0)
			return i;
	elog(ERROR, "function %u has no parameter for a transform", function);
}

/* An empty name stands for no transform. */
static StoredTransform *
choose_lasting(const char *name)
{
	StoredTransform *transform = *name != '\0' ? transform_choose(name) : NULL;

	if (transform != NULL && strncmp(transform->function, "pg_temp", strlen("pg_temp")) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("a temporary function cannot be a source's transform"),
		        errhint("Create it in an ordinary schema."));
	return transform;
}

/*
 * Looks up the transform as the caller, and then runs the function's body as the extension's owner.
 * The body is the function whose name has an underscore in front, and which takes the transform as
 * jsonb. SECURITY DEFINER would not do, since it hides both the caller and the caller's
 * search_path.
 */
Datum
ranking_call_with_transform(PG_FUNCTION_ARGS)
{
	int position = transform_position(fcinfo->flinfo->fn_oid);
	StoredTransform *transform = PG_ARGISNULL(position)
	                                 ? NULL
	                                 : choose_lasting(text_to_cstring(PG_GETARG_TEXT_PP(position)));
	Argument arguments[FUNC_MAX_ARGS];
	QueryScope scope = query_begin();

	for (int i = 0; i < PG_NARGS(); i++)
		arguments[i] =
			(Argument){PG_GETARG_DATUM(i), get_fn_expr_argtype(fcinfo->flinfo, i), PG_ARGISNULL(i)};
	arguments[position] =
		PG_ARGISNULL(position) ? ARG_NULL(JSONBOID) : ARG(JSONBOID, transform_to_datum(transform));
	source_call_body(get_func_name(fcinfo->flinfo->fn_oid), arguments, PG_NARGS());
	query_end(scope);
	PG_RETURN_VOID();
}

void
transform_try(const char *name, const Board *board, Message *message)
{
	ByteBuffer entry = {.context = CurrentMemoryContext};
	ByteBuffer result = {.context = CurrentMemoryContext};

	entry_add(&entry, entry_of_message(message));

	TransformRun run = {.function = transform_find(transform_choose(name)),
	                    .quotes_values = true,
	                    .entries = buffer_text(&entry),
	                    .results = &result};
	int settings = NewGUCNestLevel();

	(void) set_config_option("timezone", board->zone_name, PGC_USERSET, PGC_S_SESSION,
	                         GUC_ACTION_SAVE, true, 0, false);
	transform_run(&run);
	AtEOXact_GUC(true, settings);
	if (run.is_locked_out)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
		        errmsg("transform %s has waited too long for a lock", name));
	if (result.length == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("transform %s can no longer be called", name));
	entry_apply(entry_at(result.data), message);
}
