/*
 * Compiles an Avro schema from its JSON. It checks only what reading a message depends on.
 *
 * libavro is not used, since it drops logical types and refuses schemas that Java writes, such as
 * those with a decimal's default or a name that is not ASCII.
 */
#include "postgres.h"

#include <jansson.h>

#include "formats/compile.h"

#define MAX_SCHEMA_DEPTH 200

/* Every name in a namespace repeats it, so a long one could multiply the schema's size. */
#define MAX_NAME_BYTES 500

typedef struct Compiler
{
	json_t *named; /* the address of each named type, by its full name */
	int depth;
	const char *fault;
} Compiler;

typedef struct NamedKind
{
	const char *name;
	AvroKind kind;
	int scale;
} NamedKind;

static const NamedKind primitives[] = {
	{"null", AVRO_NULL},   {"boolean", AVRO_BOOLEAN}, {"int", AVRO_LONG},
	{"long", AVRO_LONG},   {"float", AVRO_FLOAT},     {"double", AVRO_DOUBLE},
	{"bytes", AVRO_BYTES}, {"string", AVRO_STRING},
};

static const NamedKind times[] = {
	{"date", AVRO_DATE},
	{"time-millis", AVRO_TIME, 3},
	{"time-micros", AVRO_TIME, 6},
	{"timestamp-millis", AVRO_TIMESTAMP, 3},
	{"timestamp-micros", AVRO_TIMESTAMP, 6},
	{"timestamp-nanos", AVRO_TIMESTAMP, 9},
	{"local-timestamp-millis", AVRO_LOCAL_TIMESTAMP, 3},
	{"local-timestamp-micros", AVRO_LOCAL_TIMESTAMP, 6},
	{"local-timestamp-nanos", AVRO_LOCAL_TIMESTAMP, 9},
};

static AvroType *compile_type(Compiler *compiler, const json_t *json, const char *space);

static AvroType *
fail(Compiler *compiler, const char *fault)
{
	compiler->fault = fault;
	return NULL;
}

static const NamedKind *
find_kind(const NamedKind *kinds, size_t count, const char *name)
{
	for (size_t i = 0; name != NULL && i < count; i++)
		if (strcmp(kinds[i].name, name) == 0)
			return &kinds[i];
	return NULL;
}

static const char *
string_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* Returns -1 unless it is a whole number from 0 to the limit. */
static int
count_of(const json_t *json, int limit)
{
	double value = json_number_value(json);

	return json_is_number(json) && value >= 0 && value <= limit && value == (int) value
	           ? (int) value
	           : -1;
}

static Literal
literal_of(const char *before, const char *string, const char *after)
{
	json_t *json = json_string_nocheck(string);
	char *quoted = json_dumps(json, JSON_ENCODE_ANY);

	json_decref(json);
	if (quoted == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));

	char *text = psprintf("%s%s%s%*s", before, quoted, after, LITERAL_PADDING, "");

	free(quoted);
	return (Literal){text, (int) strlen(text) - LITERAL_PADDING};
}

static AvroType *
new_type(AvroKind kind)
{
	AvroType *type = palloc(sizeof(AvroType));

	*type = (AvroType){.kind = kind, .size = NOT_FIXED};
	return type;
}

static void
make_room(AvroType *type, size_t count)
{
	type->count = (int) count;
	type->members = palloc(count * sizeof(AvroType *));
	type->names = palloc(count * sizeof(Literal));
}

static char *
full_name(const char *name, const char *space)
{
	if (strchr(name, '.') != NULL || *space == '\0')
		return pstrdup(name + (*name == '.'));
	return psprintf("%s.%s", space, name);
}

static AvroType *
find_named(const Compiler *compiler, const char *name)
{
	return (AvroType *) (intptr_t) json_integer_value(json_object_get(compiler->named, name));
}

static AvroType *
add_named(Compiler *compiler, const char *name)
{
	AvroType *type = new_type(AVRO_UNDEFINED);

	json_object_set_new_nocheck(compiler->named, name, json_integer((intptr_t) type));
	return type;
}

/* As in Java, a name that its namespace lacks may be that of a type with no namespace. */
static AvroType *
refer_to(Compiler *compiler, const char *name, const char *space)
{
	char *full = full_name(name, space);
	AvroType *type = find_named(compiler, full);

	if (type == NULL)
		type = find_named(compiler, name);
	if (type == NULL)
		type = add_named(compiler, full);
	pfree(full);
	return type;
}

static AvroType *
compile_record(Compiler *compiler, const json_t *json, const char *name, AvroType *type)
{
	const json_t *fields = json_object_get(json, "fields");
	const char *dot = strrchr(name, '.');
	const char *space = pnstrdup(name, dot != NULL ? dot - name : 0);

	if (!json_is_array(fields))
		return fail(compiler, psprintf("record %s has no array of fields", name));
	type->kind = AVRO_RECORD;
	type->tag = literal_of("\"@type\":", name, ",");
	make_room(type, json_array_size(fields));
	for (int i = 0; i < type->count; i++)
	{
		const json_t *field = json_array_get(fields, i);

		if (string_at(field, "name") == NULL)
			return fail(compiler, psprintf("a field of record %s has no name", name));
		type->names[i] = literal_of("", string_at(field, "name"), ":");
		type->members[i] = compile_type(compiler, json_object_get(field, "type"), space);
		if (type->members[i] == NULL)
			return NULL;
	}
	return type;
}

static AvroType *
compile_enum(Compiler *compiler, const json_t *json, const char *name, AvroType *type)
{
	const json_t *symbols = json_object_get(json, "symbols");

	if (!json_is_array(symbols))
		return fail(compiler, psprintf("enum %s has no array of symbols", name));
	type->kind = AVRO_ENUM;
	make_room(type, json_array_size(symbols));
	for (int i = 0; i < type->count; i++)
	{
		const char *symbol = json_string_value(json_array_get(symbols, i));

		if (symbol == NULL)
			return fail(compiler, psprintf("a symbol of enum %s is not a string", name));
		type->names[i] = literal_of("", symbol, "");
	}
	return type;
}

/* As the specification asks, a logical type that is unknown or does not fit its type is ignored. */
static AvroType *
apply_logical_type(Compiler *compiler, const json_t *json, AvroType *type)
{
	const char *name = string_at(json, "logicalType");
	const NamedKind *time = find_kind(times, lengthof(times), name);
	const json_t *scale = json_object_get(json, "scale");

	if (time != NULL && type->kind == AVRO_LONG)
	{
		type->kind = time->kind;
		type->scale = time->scale;
	}
	else if (name == NULL || type->kind != AVRO_BYTES)
		return type;
	else if (strcmp(name, "uuid") == 0 && type->size == 16)
		type->kind = AVRO_UUID;
	else if (strcmp(name, "big-decimal") == 0 && type->size == NOT_FIXED)
		type->kind = AVRO_BIG_DECIMAL;
	else if (strcmp(name, "decimal") == 0)
	{
		type->kind = AVRO_DECIMAL;
		type->scale = scale != NULL ? count_of(scale, MAX_DECIMAL_SCALE) : 0;
	}
	return type->scale >= 0 ? type : fail(compiler, "a decimal's scale is not from 0 to 1,000");
}

static AvroType *
compile_named(Compiler *compiler, const json_t *json, const char *kind, const char *space)
{
	const char *name = string_at(json, "name");
	const char *own_space = string_at(json, "namespace");

	if (name == NULL)
		return fail(compiler, psprintf("a type \"%s\" has no name", kind));
	name = full_name(name, own_space != NULL ? own_space : space);
	if (strlen(name) > MAX_NAME_BYTES)
		return fail(compiler, "a name is longer than the limit of 500 bytes");

	AvroType *type = find_named(compiler, name);

	if (type == NULL || type->kind != AVRO_UNDEFINED)
		type = add_named(compiler, name);
	if (strcmp(kind, "enum") == 0)
		return compile_enum(compiler, json, name, type);
	if (strcmp(kind, "fixed") != 0)
		return compile_record(compiler, json, name, type);
	type->kind = AVRO_BYTES;
	type->size = count_of(json_object_get(json, "size"), PG_INT32_MAX);
	return type->size >= 0 ? apply_logical_type(compiler, json, type)
	                       : fail(compiler, psprintf("fixed %s has no valid size", name));
}

static AvroType *
compile_union(Compiler *compiler, const json_t *json, const char *space)
{
	AvroType *type = new_type(AVRO_UNION);
	int others = 0;

	make_room(type, json_array_size(json));
	for (int i = 0; i < type->count; i++)
	{
		type->members[i] = compile_type(compiler, json_array_get(json, i), space);
		if (type->members[i] == NULL)
			return NULL;
		if (type->members[i]->kind == AVRO_UNION)
			return fail(compiler, "a union lies directly within another");
		others += type->members[i]->kind != AVRO_NULL;
	}
	type->tags_branches = others > 1;
	return type;
}

static AvroType *
compile_container(Compiler *compiler, AvroKind kind, const json_t *element, const char *space)
{
	AvroType *type = new_type(kind);

	make_room(type, 1);
	type->members[0] = compile_type(compiler, element, space);
	return type->members[0] != NULL ? type : NULL;
}

static AvroType *
compile_by_kind(Compiler *compiler, const json_t *json, const char *space)
{
	const char *kind = json_is_string(json) ? json_string_value(json) : string_at(json, "type");
	const NamedKind *primitive = find_kind(primitives, lengthof(primitives), kind);

	if (json_is_array(json))
		return compile_union(compiler, json, space);
	if (kind == NULL)
		return fail(compiler, "a type is missing, or is not a name, an object or an array");
	if (primitive != NULL)
		return apply_logical_type(compiler, json, new_type(primitive->kind));
	if (json_is_string(json))
		return refer_to(compiler, kind, space);
	if (strcmp(kind, "array") == 0)
		return compile_container(compiler, AVRO_ARRAY, json_object_get(json, "items"), space);
	if (strcmp(kind, "map") == 0)
		return compile_container(compiler, AVRO_MAP, json_object_get(json, "values"), space);
	if (strcmp(kind, "record") == 0 || strcmp(kind, "error") == 0 || strcmp(kind, "enum") == 0 ||
	    strcmp(kind, "fixed") == 0)
		return compile_named(compiler, json, kind, space);
	return refer_to(compiler, kind, space);
}

static AvroType *
compile_type(Compiler *compiler, const json_t *json, const char *space)
{
	if (++compiler->depth > MAX_SCHEMA_DEPTH)
		return fail(compiler, "its types are nested deeper than the limit of 200 levels");

	AvroType *type = compile_by_kind(compiler, json, space);

	compiler->depth--;
	return type;
}

static AvroType *
compile_part(Compiler *compiler, const char *text)
{
	json_error_t error;
	json_t *json =
		json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);

	if (json == NULL)
		return fail(compiler, psprintf("it is not JSON (line %d: %s)", error.line, error.text));

	AvroType *type = compile_type(compiler, json, "");

	json_decref(json);
	return type;
}

const char *
avro_compile(const SchemaText *text, Schema *schema)
{
	/* jansson's json_object has the name of a function in PostgreSQL, and so can't be called. */
	Compiler compiler = {.named = json_pack("{}")};
	const char *name;
	json_t *address;

	for (int i = text->count - 1; i >= 0 && compiler.fault == NULL; i--)
		schema->avro = compile_part(&compiler, text->parts[i].text);
	json_object_foreach(compiler.named, name, address)
	{
		if (compiler.fault == NULL && find_named(&compiler, name)->kind == AVRO_UNDEFINED)
			compiler.fault = psprintf("it uses the type %s, which it does not define", name);
	}
	json_decref(compiler.named);
	return compiler.fault;
}
