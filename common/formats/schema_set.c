/* Keeps a source's compiled schemas in a hash table that only grows. */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/base/clock.h"
#include "common/formats/module.h"
#include "common/formats/schema_set.h"
#include "common/kafka/properties.h"

#define FAULT_LASTS_MS 5000
#define NAMED_MESSAGE "protobuf:"

const char *
format_name(SchemaFormat format)
{
	return format == FORMAT_AVRO ? "avro" : format == FORMAT_PROTOBUF ? "protobuf" : "json";
}

static void
read_format(SchemaSet *set, const char *format)
{
	if (pg_strncasecmp(format, NAMED_MESSAGE, strlen(NAMED_MESSAGE)) == 0)
	{
		set->format = FORMAT_PROTOBUF;
		set->message_name = pstrdup(in_utf8(format + strlen(NAMED_MESSAGE)).data);
		return;
	}
	for (set->format = FORMAT_JSON; set->format <= FORMAT_PROTOBUF; set->format++)
		if (pg_strcasecmp(format, format_name(set->format)) == 0)
			return;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("invalid format \"%s\"", format),
	        errhint("The formats are json, avro, protobuf and protobuf:MessageName."));
}

SchemaSet *
schema_set_create(const char *format, const char *schema, const char *cluster)
{
	SchemaSet *set = palloc0(sizeof(SchemaSet));
	char *ignored;

	if (format != NULL)
		read_format(set, format);
	if (schema != NULL && set->format == FORMAT_JSON)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("a schema needs the format avro or protobuf"));
	if (schema == NULL && set->message_name != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("a format that names a message needs a schema"),
		        errhint("With a registry, each record names its own message."));
	if (schema != NULL)
	{
		set->own_text = pstrdup(in_utf8(schema).data);
		return set;
	}
	if (format != NULL && set->format == FORMAT_JSON)
		return NULL;

	const RegistryProperties *properties = kafka_registry(cluster, &ignored);

	set->cluster = cluster;
	set->registry = properties == NULL ? NULL : properties->values[REGISTRY_URL];
	return format != NULL || set->registry == NULL || *set->registry != '\0' ? set : NULL;
}

static inline int
bucket_of(const SchemaId *id)
{
	return (int) ((uint32) (id->number ^ id->guid[UUID_BYTES - 1]) % SCHEMA_BUCKETS);
}

static inline SchemaEntry *
newest_entry(const SchemaSet *set, const SchemaId *id)
{
	SchemaEntry *entry = set->buckets[bucket_of(id)];

	while (entry != NULL && !schema_id_equal(&entry->id, id))
		entry = entry->next;
	return entry;
}

const SchemaEntry *
schema_set_find(SchemaSet *set, const SchemaId *id)
{
	const SchemaEntry *entry = newest_entry(set, id);

	if (likely(entry != NULL && (entry->schema != NULL || entry->until_ms > clock_ms())))
		return entry;
	if (set->load == NULL)
		return NULL;
	set->load(set, id);
	return newest_entry(set, id);
}

static void
add_entry(SchemaSet *set, const SchemaId *id, const Schema *schema, const char *fault)
{
	MemoryContext context = GetMemoryChunkContext(set);
	SchemaEntry *entry = newest_entry(set, id);

	if (entry != NULL && entry->schema == NULL && schema == NULL &&
	    strcmp(entry->fault ? entry->fault : "", fault ? fault : "") == 0)
	{
		entry->until_ms = clock_ms() + FAULT_LASTS_MS;
		return;
	}
	entry = MemoryContextAlloc(context, sizeof(SchemaEntry));
	*entry = (SchemaEntry){.id = *id,
	                       .schema = schema,
	                       .fault = fault != NULL ? MemoryContextStrdup(context, fault) : NULL,
	                       .next = set->buckets[bucket_of(id)],
	                       .until_ms = clock_ms() + FAULT_LASTS_MS};
	set->buckets[bucket_of(id)] = entry;
}

/* Returns NULL, or the schema's fault. */
static const char *
compile_and_add(SchemaSet *set, const SchemaId *id, const SchemaText *text)
{
	MemoryContext context =
		AllocSetContextCreate(GetMemoryChunkContext(set), "ranking schema", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Schema *schema = palloc0(sizeof(Schema));
	const char *fault = formats_module()->compile(text, set->message_name, schema);

	MemoryContextSwitchTo(caller);
	if (fault == NULL)
	{
		add_entry(set, id, schema, NULL);
		return NULL;
	}
	fault = pstrdup(fault);
	MemoryContextDelete(context);
	return fault;
}

const char *
schema_set_add(SchemaSet *set, const SchemaId *id, const SchemaText *text)
{
	const char *fault = compile_and_add(set, id, text);

	if (fault == NULL)
		return NULL;
	fault = psprintf("schema %s of the registry is not a valid %s schema: %s",
	                 schema_id_text(id).string, format_name(text->format), fault);
	add_entry(set, id, NULL, fault);
	return fault;
}

void
schema_set_add_fault(SchemaSet *set, const SchemaId *id, const char *fault)
{
	add_entry(set, id, NULL, fault);
}

const char *
schema_set_add_own(SchemaSet *set)
{
	SchemaText text = {set->format, 1, &(SchemaPart){"", set->own_text}};
	const char *fault = formats_module_load();

	if (fault != NULL)
		return fault;
	fault = compile_and_add(set, &(SchemaId){SCHEMA_OF_SOURCE}, &text);
	return fault != NULL ? psprintf("invalid %s schema: %s", format_name(set->format), fault)
	                     : NULL;
}

void
schema_set_forget_faults(SchemaSet *set)
{
	for (int i = 0; i < SCHEMA_BUCKETS; i++)
		for (SchemaEntry *entry = set->buckets[i]; entry != NULL; entry = entry->next)
			entry->until_ms = 0;
}
