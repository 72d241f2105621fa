/*
 * All the calls of a run share one plan and one subtransaction, which is read-only and is always
 * rolled back. So nothing that the function sets, locks, queues or manages to write outlasts it.
 * The results are kept outside the subtransaction, and an error costs only the call that raised it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/base/settings.h"
#include "common/decode/encoding.h"
#include "common/decode/payload.h"
#include "common/transform/call.h"
#include "common/transform/jsonb_reader.h"
#include "common/transform/jsonb_writer.h"
#include "common/transform/time_limit.h"

#define RUN_MS 100
#define RUN_RESULT_BYTES (1024 * 1024)
#define ERROR_BYTES 300

/* The function, planned as it would be in the list of a SELECT. */
typedef struct Call
{
	ExprContext *context;
	ParamExternData *argument;
	ExprState *single; /* one of these two is set */
	SetExprState *set;
	MemoryContext message_memory;
	StringInfoData json; /* the results for the present message */
} Call;

static Call
plan_call(Oid function)
{
	EState *state = CreateExecutorState();
	Param *argument = makeNode(Param);

	*argument = (Param){.xpr.type = T_Param,
	                    .paramkind = PARAM_EXTERN,
	                    .paramid = 1,
	                    .paramtype = JSONBOID,
	                    .paramtypmod = -1,
	                    .location = -1};
	state->es_param_list_info = makeParamList(1);
	state->es_param_list_info->params[0] = (ParamExternData){.ptype = JSONBOID};

	FuncExpr *expression = makeFuncExpr(function, JSONBOID, list_make1(argument), InvalidOid,
	                                    InvalidOid, COERCE_EXPLICIT_CALL);
	Call call = {.context = CreateExprContext(state),
	             .argument = &state->es_param_list_info->params[0],
	             .message_memory = AllocSetContextCreate(CurrentMemoryContext, "ranking transform",
	                                                     ALLOCSET_DEFAULT_SIZES)};

	expression->funcretset = get_func_retset(function);
	if (expression->funcretset)
		call.set = ExecInitFunctionResultSet((Expr *) expression, call.context, NULL);
	else
		call.single = ExecPrepareExpr((Expr *) expression, state);
	initStringInfo(&call.json);
	return call;
}

/* JSON's null counts as SQL's, since jsonb's operators give either for what is absent. */
static void
add_result(Call *call, Datum datum, bool isnull)
{
	Jsonb *result = isnull ? NULL : DatumGetJsonbP(datum);
	JsonbValue scalar;

	if (result == NULL || (JsonbExtractScalar(&result->root, &scalar) && scalar.type == jbvNull))
		return;
	if (call->json.len > 0)
		appendStringInfoChar(&call->json, '\n');
	jsonb_write(&call->json, result);
}

static void
call_on_value(Call *call, Jsonb *value)
{
	ExprDoneCond progress = ExprSingleResult;
	bool isnull;

	call->argument->value = JsonbPGetDatum(value);
	do
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(call->context);

		Datum result = call->single != NULL
		                   ? ExecEvalExpr(call->single, call->context, &isnull)
		                   : ExecMakeFunctionResultSet(call->set, call->context,
		                                               call->message_memory, &isnull, &progress);

		add_result(call, result, isnull || progress == ExprEndResult);
	} while (progress == ExprMultipleResult);
}

/* PostgreSQL 15 lets a function make its transaction writable, but writing takes an id. */
static void
refuse_writes(void)
{
	if (TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
		        errmsg("cannot write in a read-only transaction"));
}

static Entry
call_on_message(Call *call, Text payload)
{
	Text json = payload_json(payload);
	bool is_utf8 = json_is_utf8(json.data, json.length);
	List *values = is_utf8 ? jsonb_read_all(json) : NIL;
	ListCell *cell;

	if (values == NIL)
		return entry_of_fault(payload_diagnose(payload, is_utf8 ? JSON_MALFORMED : JSON_NOT_UTF8));

	int settings = NewGUCNestLevel();

	resetStringInfo(&call->json);
	MemoryContextSwitchTo(call->context->ecxt_per_tuple_memory);
	foreach (cell, values)
		call_on_value(call, lfirst(cell));
	refuse_writes();

	/* What one call sets must not change the result of the next. */
	AtEOXact_GUC(false, settings);
	if (call->json.len == 0)
		return (Entry){ENTRY_NOTHING};
	if (GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII)
		return (Entry){ENTRY_JSON, {call->json.data, call->json.len}};
	return (Entry){ENTRY_JSON, text_of(pg_server_to_any(call->json.data, call->json.len, PG_UTF8))};
}

static void
finish_entry(TransformRun *run, Entry result)
{
	const char *next = entry_end(entry_at(run->entries.data));

	entry_add(run->results, result);
	run->entries = (Text){next, run->entries.length - (int) (next - run->entries.data)};
}

static bool
run_goes_on(const TransformRun *run)
{
	return run->entries.length > 0 && run->results->length < RUN_RESULT_BYTES &&
	       time_limit_elapsed_ms() < RUN_MS;
}

/* Rolling back restores the user and the mode. Under this context, no role can be set or reset. */
static void
call_on_entries(TransformRun *run)
{
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(run->function.role,
	                       security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	XactReadOnly = true;

	Call call = plan_call(run->function.function);

	do
	{
		Entry entry = entry_at(run->entries.data);

		MemoryContextSwitchTo(call.message_memory);
		MemoryContextReset(call.message_memory);
		if (entry.kind == ENTRY_JSON)
			entry = call_on_message(&call, entry.bytes);

		/* The time may have run out at the last moment, and the next message must not pay. */
		time_limit_renew();
		CHECK_FOR_INTERRUPTS();
		finish_entry(run, entry);
	} while (run_goes_on(run));
}

/* PostgreSQL puts a value in quotes, but its errors about rights and names quote only names. */
static char *
without_values(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
	const char *first = strchr(error->message, '"');

	if (first == NULL || category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		return error->message;
	return psprintf("%.*s\"...%s", (int) (first - error->message), error->message,
	                strrchr(first, '"'));
}

static char *
explain(const TransformRun *run, const ErrorData *error, Overrun overrun)
{
	if (overrun == OVERRUN_RUNNING)
		return psprintf("the transform was cancelled at its time limit, ranking.transform_timeout "
		                "(%d ms)",
		                ranking_transform_timeout);

	char *message = run->quotes_values ? error->message : without_values(error);

	return psprintf("the transform failed: %.*s",
	                pg_mbcliplen(message, (int) strlen(message), ERROR_BYTES), message);
}

/* A function can raise the same code, but not from PostgreSQL's handler of interrupts. */
static bool
is_cancel(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_QUERY_CANCELED && error->funcname != NULL &&
	       strcmp(error->funcname, "ProcessInterrupts") == 0;
}

static void
take_error(TransformRun *run, ErrorData *error, Overrun overrun)
{
	if (overrun == OVERRUN_NONE && is_cancel(error))
		ReThrowError(error);
	run->is_locked_out =
		overrun == OVERRUN_LOCKED || error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
	if (run->is_locked_out || !transform_is_callable(run->function))
		return;

	/* Planning can fail before an entry that needs no call. */
	Entry entry = entry_at(run->entries.data);

	finish_entry(run,
	             entry.kind == ENTRY_JSON ? entry_of_fault(explain(run, error, overrun)) : entry);
}

void
transform_run(TransformRun *run)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	volatile Overrun overrun = OVERRUN_NONE;

	Assert(run->entries.length > 0);
	if (time_limit_is_started())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("a transform cannot run another transform"));
	run->is_locked_out = false;
	encoding_prepare();
	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		time_limit_start();
		call_on_entries(run);
		time_limit_stop();
	}
	PG_CATCH();
	{
		overrun = time_limit_stop();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	MemoryContextSwitchTo(caller);
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	if (error != NULL)
		take_error(run, error, overrun);
}
