/* The entry points of the SQL functions for table sources, which must know who calls them. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/varlena.h"

#include "common/decode/decoder.h"
#include "common/storage/boards.h"
#include "common/storage/sources.h"

PG_FUNCTION_INFO_V1(ranking_call_on_table);
PG_FUNCTION_INFO_V1(ranking_drop_table_source);
PG_FUNCTION_INFO_V1(ranking_mapping_reads);
PG_FUNCTION_INFO_V1(ranking_stray_path);

extern Datum ranking_call_with_transform(PG_FUNCTION_ARGS);

static void
require_relation(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		        errmsg("relation must not be null"));
}

/* The worker reads every row, so the caller must be able to as well. */
static void
check_rights(Oid table)
{
	const AclMode needed = ACL_SELECT | ACL_TRIGGER;

	if (pg_class_aclmask(table, GetUserId(), needed, ACLMASK_ALL) != needed)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied for table %s", get_rel_name(table)),
		        errhint("A table source needs the rights SELECT and TRIGGER on its table."));
	if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("row-level security hides rows of table %s from you", get_rel_name(table)),
			errhint("A table source counts every row, so add it as a role that sees them all."));
}

/* For functions that take a board and then a table. */
Datum
ranking_call_on_table(PG_FUNCTION_ARGS)
{
	require_relation(fcinfo);
	check_rights(PG_GETARG_OID(1));
	return ranking_call_with_transform(fcinfo);
}

/* The argument is a regclass or a name, since the table may have been dropped already. */
Datum
ranking_drop_table_source(PG_FUNCTION_ARGS)
{
	Oid output;
	bool is_varlena;

	require_relation(fcinfo);
	getTypeOutputInfo(get_fn_expr_argtype(fcinfo->flinfo, 1), &output, &is_varlena);

	text *written = cstring_to_text(OidOutputFunctionCall(output, PG_GETARG_DATUM(1)));
	RangeVar *name = makeRangeVarFromNameList(textToQualifiedNameList(written));
	Argument arguments[] = {
		PG_ARGISNULL(0) ? ARG_NULL(TEXTOID) : ARG(TEXTOID, PG_GETARG_DATUM(0)),
		ARG(OIDOID, ObjectIdGetDatum(RangeVarGetRelid(name, NoLock, true))),
		ARG_STRING(quote_qualified_identifier(name->schemaname, name->relname))};
	QueryScope scope = query_begin();

	source_call_body("drop_table_source", arguments, lengthof(arguments));
	query_end(scope);
	PG_RETURN_VOID();
}

Datum
ranking_mapping_reads(PG_FUNCTION_ARGS)
{
	Decoder *decoder = decoder_create(board_argument(fcinfo), PG_GETARG_JSONB_P(1));

	PG_RETURN_BOOL(decoder_reads_member(decoder, text_from_datum(PG_GETARG_DATUM(2))));
}

Datum
ranking_stray_path(PG_FUNCTION_ARGS)
{
	Decoder *decoder = decoder_create(board_argument(fcinfo), PG_GETARG_JSONB_P(1));
	Datum *names;
	int count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(2), TEXTOID, -1, false, TYPALIGN_INT, &names, NULL,
	                  &count);

	Text *members = palloc(count * sizeof(Text));

	for (int i = 0; i < count; i++)
		members[i] = text_from_datum(names[i]);

	const char *path = decoder_stray_path(decoder, members, count);

	if (path == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(path));
}
