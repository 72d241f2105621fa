/* Checks and notes the registry's lines of a properties file. */
#include "postgres.h"

#include "common/base/files.h"
#include "common/kafka/registry_properties.h"

/* Every name may have this prefix, as in Confluent's Java clients. */
#define PREFIX "schema.registry."

static const char *const names[REGISTRY_PROPERTY_COUNT] = {
	[REGISTRY_URL] = "url",
	[REGISTRY_USER_INFO] = "basic.auth.user.info",
	[REGISTRY_TOKEN] = "bearer.auth.token",
	[REGISTRY_KEY_PASSWORD] = "ssl.key.password",
	[REGISTRY_CA] = "ssl.ca.location",
	[REGISTRY_CERTIFICATE] = "ssl.certificate.location",
	[REGISTRY_KEY] = "ssl.key.location",
};

static bool
has_prefix(const char *string, const char *prefix)
{
	return strncmp(string, prefix, strlen(prefix)) == 0;
}

RegistryProperties *
registry_properties_create(void)
{
	RegistryProperties *properties = palloc(sizeof(RegistryProperties));

	for (int i = 0; i < REGISTRY_PROPERTY_COUNT; i++)
		properties->values[i] = "";
	return properties;
}

bool
is_registry_property(const char *name)
{
	return (has_prefix(name, PREFIX) || has_prefix(name, "basic.auth.") ||
	        has_prefix(name, "bearer.auth.")) &&
	       name[strspn(name, "abcdefghijklmnopqrstuvwxyz._")] == '\0';
}

/* The URL is shown in status and stored with the schemas, so it must hold no password. */
static const char *
check_urls(const char *urls)
{
	for (const char *at = urls; *at != '\0'; at++)
		if (*at == '@' || *at == '?' || *at < ' ' || *at > '~')
			return "schema.registry.url must be ASCII, with no password or query; credentials go "
				   "in basic.auth.user.info";
	for (const char *url = urls; *url != '\0'; url += strspn(url, ", "))
	{
		if (!has_prefix(url, "http://") && !has_prefix(url, "https://"))
			return "schema.registry.url must begin with http:// or https://";
		url += strcspn(url, ", ");
	}
	return NULL;
}

const char *
registry_property_set(RegistryProperties *properties, const char *name, const char *value)
{
	const char *bare = has_prefix(name, PREFIX) ? name + strlen(PREFIX) : name;

	if (strcmp(bare, "basic.auth.credentials.source") == 0)
		return strcmp(value, "USER_INFO") == 0 ? NULL : psprintf("%s must be USER_INFO", name);
	if (strcmp(bare, "bearer.auth.credentials.source") == 0)
		return strcmp(value, "STATIC_TOKEN") == 0 ? NULL
		                                          : psprintf("%s must be STATIC_TOKEN", name);
	for (RegistryProperty i = 0; i < REGISTRY_PROPERTY_COUNT; i++)
	{
		if (strcmp(bare, names[i]) != 0)
			continue;
		if (i >= REGISTRY_CA && file_is_special(value))
			return psprintf("%s is not a regular file", name);
		properties->values[i] = pstrdup(value);
		return i == REGISTRY_URL ? check_urls(value) : NULL;
	}
	return psprintf("%s is not a property of the schema registry that ranking knows", name);
}
