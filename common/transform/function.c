/* Checks a transform when it is set, and again each time before it is used. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "parser/parse_func.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "common/transform/function.h"

static Oid
look_up(const char *name)
{
	if (name[0] != '\0' && name[strlen(name) - 1] == ')')
		return DatumGetObjectId(DirectFunctionCall1(regprocedurein, CStringGetDatum(name)));

#if PG_VERSION_NUM >= 160000
	List *parts = stringToQualifiedNameList(name, NULL);
#else
	List *parts = stringToQualifiedNameList(name);
#endif

	return LookupFuncName(parts, 1, (Oid[]){JSONBOID}, false);
}

/* After an ERROR, the rollback restores the user. */
static Oid
look_up_as(Oid role, const char *name)
{
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(role, security | SECURITY_LOCAL_USERID_CHANGE);

	Oid function = look_up(name);

	SetUserIdAndSecContext(user, security);
	return function;
}

static void
check_form(Form_pg_proc form)
{
	if (form->prokind != PROKIND_FUNCTION || form->pronargs != 1 ||
	    form->proargtypes.values[0] != JSONBOID || form->prorettype != JSONBOID)
		ereport(ERROR, errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
		        errmsg("%s cannot be a transform", format_procedure(form->oid)),
		        errhint("A transform is a function from jsonb to jsonb or SETOF jsonb."));
}

bool
transform_is_callable(TransformFunction function)
{
	Datum role = ObjectIdGetDatum(function.role);
	Datum called = ObjectIdGetDatum(function.function);

	return SearchSysCacheExists1(PROCOID, called) && SearchSysCacheExists1(AUTHOID, role) &&
	       DatumGetBool(DirectFunctionCall3(has_function_privilege_id_id, role, called,
	                                        CStringGetTextDatum("EXECUTE")));
}

static void
check_rights(Form_pg_proc form, Oid role)
{
	if (!transform_is_callable((TransformFunction){form->oid, role}))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied for role \"%s\" to call function %s",
		               GetUserNameFromId(role, false), format_procedure(form->oid)));
}

/* Returns the function's owner. */
static Oid
check_function(Oid function, Oid role)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
		        errmsg("function with OID %u does not exist", function));

	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);

	check_form(form);
	check_rights(form, role);
	return form->proowner;
}

StoredTransform *
transform_choose(const char *name)
{
	Oid function = look_up(name);
	Oid owner = check_function(function, GetUserId());
	char *schema = get_namespace_name_or_temp(get_func_namespace(function));
	StoredTransform *transform = palloc(sizeof(StoredTransform));

	*transform =
		(StoredTransform){.function = quote_qualified_identifier(schema, get_func_name(function)),
	                      .role = GetUserNameFromId(GetUserId(), false),
	                      .owner = GetUserNameFromId(owner, false),
	                      .search_path = pstrdup(namespace_search_path)};
	return transform;
}

/*
 * The function's owner can replace it at any time, and so can act as the role that it runs as. The
 * role chose to trust one owner, but not whoever takes the name later. A superuser's rights are
 * lent to no one, since they would reach beyond the database even in a read-only transaction.
 */
TransformFunction
transform_find(const StoredTransform *transform)
{
	Oid role = get_role_oid(transform->role, false);
	Oid function = look_up_as(role, transform->function);
	Oid owner = check_function(function, role);

	if (owner != get_role_oid(transform->owner, true) && !has_privs_of_role(owner, role))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("function %s now belongs to role \"%s\", not to \"%s\"", transform->function,
		               GetUserNameFromId(owner, false), transform->owner));
	if (superuser_arg(role) && !superuser_arg(owner))
	{
		role = owner;
		check_function(function, role);
	}
	return (TransformFunction){function, role};
}
