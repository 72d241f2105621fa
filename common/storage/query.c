/* Runs SQL through SPI, keeping a plan for each statement. */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "common/storage/query.h"

#define MAX_ARGUMENTS 16

typedef struct KeptPlan
{
	const char *sql;
	SPIPlanPtr plan;
} KeptPlan;

static HTAB *kept_plans;

char *
rows_utf8(Rows rows, int64 row, int column)
{
	if (rows_null(rows, row, column))
		return NULL;

	Text value = text_from_datum(rows_datum(rows, row, column));

	return pnstrdup(value.data, value.length);
}

Oid
extension_table(const char *name)
{
	Oid schema = get_namespace_oid("ranking", true);

	return OidIsValid(schema) ? get_relname_relid(name, schema) : InvalidOid;
}

char *
extension_version(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	bool isnull;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
	            CStringGetDatum("ranking"));

	SysScanDesc scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	HeapTuple row = systable_getnext(scan);
	char *version = NULL;

	if (HeapTupleIsValid(row))
		version = TextDatumGetCString(
			heap_getattr(row, Anum_pg_extension_extversion, RelationGetDescr(catalog), &isnull));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return version;
}

/*
 * Returns the owner of the extension's tables. Without the extension a user could create a table of
 * this name, but queries would then only run as that same user.
 */
static Oid
extension_owner(void)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(extension_table("_board")));

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("extension \"ranking\" is not installed in this database"));

	Oid owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;

	ReleaseSysCache(tuple);
	return owner;
}

static void
set_for_scope(const char *setting, const char *value)
{
	(void) set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
	                         false);
}

void
query_insist_on_indexes(void)
{
	set_for_scope("enable_seqscan", "off");
	set_for_scope("enable_bitmapscan", "off");
	set_for_scope("jit", "off");
}

QueryScope
query_begin(void)
{
	MemoryContext caller = CurrentMemoryContext;
	QueryScope scope;

	GetUserIdAndSecContext(&scope.user, &scope.security_context);
	SetUserIdAndSecContext(extension_owner(),
	                       scope.security_context | SECURITY_LOCAL_USERID_CHANGE);
	scope.guc_level = NewGUCNestLevel();
	set_for_scope("search_path", "pg_catalog, pg_temp");
	SPI_connect();
	MemoryContextSwitchTo(caller);
	return scope;
}

void
query_end(QueryScope scope)
{
	MemoryContext caller = CurrentMemoryContext;

	SPI_finish();
	MemoryContextSwitchTo(caller);
	AtEOXact_GUC(true, scope.guc_level);
	SetUserIdAndSecContext(scope.user, scope.security_context);
}

static void
hint_at_update(void *version)
{
	if (version != NULL && strcmp(version, RANKING_VERSION) != 0)
		errhint(
			"The library is version %s but the extension is %s. Run ALTER EXTENSION ranking UPDATE, or restart the server with the matching library.",
			RANKING_VERSION, (char *) version);
}

/* Until the extension is updated, a statement may name something that its version lacks. */
static SPIPlanPtr
prepare(const char *sql, Oid *types, int count)
{
	ErrorContextCallback hint = {
		.previous = error_context_stack, .callback = hint_at_update, .arg = extension_version()};

	error_context_stack = &hint;

	SPIPlanPtr plan = SPI_prepare(sql, count, types);

	error_context_stack = hint.previous;
	return plan;
}

static SPIPlanPtr
plan_for(const char *sql, Oid *types, int count)
{
	if (kept_plans == NULL)
	{
		HASHCTL control = {.keysize = sizeof(sql), .entrysize = sizeof(KeptPlan)};

		kept_plans = hash_create("ranking plans", 64, &control, HASH_ELEM | HASH_BLOBS);
	}

	KeptPlan *kept = hash_search(kept_plans, &sql, HASH_FIND, NULL);

	if (kept != NULL)
		return kept->plan;

	SPIPlanPtr plan = prepare(sql, types, count);

	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\": %s", sql, SPI_result_code_string(SPI_result));
	kept = hash_search(kept_plans, &sql, HASH_ENTER, NULL);
	kept->plan = plan;
	return plan;
}

Rows
query_run(const char *sql, bool read_only, const Argument *arguments, int count)
{
	MemoryContext caller = CurrentMemoryContext;
	Oid types[MAX_ARGUMENTS];
	Datum values[MAX_ARGUMENTS];
	char nulls[MAX_ARGUMENTS];

	if (count > MAX_ARGUMENTS)
		elog(ERROR, "too many arguments for \"%s\"", sql);
	for (int i = 0; i < count; i++)
	{
		types[i] = arguments[i].type;
		values[i] = arguments[i].value;
		nulls[i] = arguments[i].isnull ? 'n' : ' ';
	}

	int result = SPI_execute_plan(plan_for(sql, types, count), values, nulls, read_only, 0);

	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
	MemoryContextSwitchTo(caller);
	return (Rows){SPI_tuptable, (int64) SPI_processed};
}

void
rows_free(Rows rows)
{
	SPI_freetuptable(rows.table);
}

bool
rows_null(Rows rows, int64 row, int column)
{
	bool isnull;

	(void) SPI_getbinval(rows.table->vals[row], rows.table->tupdesc, column + 1, &isnull);
	return isnull;
}

Datum
rows_datum(Rows rows, int64 row, int column)
{
	bool isnull;
	Datum value = SPI_getbinval(rows.table->vals[row], rows.table->tupdesc, column + 1, &isnull);

	return isnull ? (Datum) 0 : value;
}

char *
rows_string(Rows rows, int64 row, int column)
{
	return SPI_getvalue(rows.table->vals[row], rows.table->tupdesc, column + 1);
}
