/* What a Kafka properties file says of a schema registry, under the names of Confluent's clients.
 */
#ifndef RANKING_REGISTRY_PROPERTIES_H
#define RANKING_REGISTRY_PROPERTIES_H

typedef enum RegistryProperty
{
	REGISTRY_URL, /* one or more, between commas */
	REGISTRY_USER_INFO,
	REGISTRY_TOKEN,
	REGISTRY_KEY_PASSWORD,

	/* The rest name files. */
	REGISTRY_CA,
	REGISTRY_CERTIFICATE,
	REGISTRY_KEY
} RegistryProperty;

#define REGISTRY_PROPERTY_COUNT (REGISTRY_KEY + 1)

typedef struct RegistryProperties
{
	const char *values[REGISTRY_PROPERTY_COUNT]; /* empty if not set */
} RegistryProperties;

extern RegistryProperties *registry_properties_create(void);

/* Whether a name is meant for the registry, and not for librdkafka. */
extern bool is_registry_property(const char *name);

/* Returns NULL, or what is wrong. The message quotes nothing that may be secret. */
extern const char *registry_property_set(RegistryProperties *properties, const char *name,
                                         const char *value);

#endif
