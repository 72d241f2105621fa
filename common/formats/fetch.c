/* Joins the properties file to the module. */
#include "postgres.h"

#include "common/formats/fetch.h"
#include "common/kafka/properties.h"

static bool
is_other_registry(const SchemaSet *set, const RegistryProperties *properties)
{
	return set->registry == NULL || strcmp(set->registry, properties->values[REGISTRY_URL]) != 0;
}

static SchemaFetch *
failed_fetch(const char *failure)
{
	SchemaFetch *fetch = palloc(sizeof(SchemaFetch));

	*fetch = (SchemaFetch){.state = FETCH_FAILED, .failure = failure};
	return fetch;
}

SchemaFetch *
schema_fetch_begin(const SchemaSet *set, const SchemaId *id, int timeout_ms)
{
	char *failure;
	const RegistryProperties *properties = kafka_registry(set->cluster, &failure);

	if (properties == NULL)
		return failed_fetch(failure);
	if (is_other_registry(set, properties))
		return failed_fetch("schema.registry.url has just changed");
	if (*set->registry == '\0')
		return failed_fetch("the Kafka properties file has no schema.registry.url");

	const char *missing = formats_module_load();

	return missing != NULL
	           ? failed_fetch(missing)
	           : formats_module()->fetch_begin(properties, schema_id_text(id).string, timeout_ms);
}

bool
schema_registry_has_changed(const SchemaSet *set)
{
	char *ignored;
	const RegistryProperties *properties = kafka_registry(set->cluster, &ignored);

	return properties != NULL && is_other_registry(set, properties);
}

char *
schema_fetch_describe(const SchemaSet *set, const SchemaId *id, const char *failure)
{
	bool has_url = set->registry != NULL && *set->registry != '\0';

	return psprintf("could not fetch schema %s from the registry%s%.100s: %s",
	                schema_id_text(id).string, has_url ? " at " : "", has_url ? set->registry : "",
	                failure);
}
