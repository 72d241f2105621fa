/* Builds librdkafka's configuration from the settings and a cluster's file of properties. */
#include "postgres.h"

#include <openssl/pem.h>
#include <xxhash.h>

#include "common/string.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "storage/fd.h"

#include "common/base/files.h"
#include "common/base/settings.h"
#include "common/kafka/properties.h"
#include "common/kafka/token_file.h"

/* Kafka's protocol gives a string a 16-bit length, and librdkafka copies values to the stack. */
#define MAX_VALUE_BYTES PG_INT16_MAX

#define MAX_CLUSTER_BYTES 63
#define CLUSTER_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

typedef struct Property
{
	const char *name;
	const char *value;
} Property;

/* A configuration while its file is being read. */
typedef struct Draft
{
	const char *cluster;
	rd_kafka_conf_t *conf;
	const char *token_file; /* NULL if there is none */
	const char *extensions; /* for OAUTHBEARER */
	RegistryProperties *registry;
} Draft;

/* The file may override these properties. */
static const Property defaults[] = {
	{"client.id", "ranking"},
	{"socket.nagle.disable", "true"},
	{"socket.keepalive.enable", "true"},
	{"socket.timeout.ms", "30000"},
	{"reconnect.backoff.max.ms", "1000"},

	/* Otherwise a record that was damaged on the broker's disk is counted as it now reads. */
	{"check.crcs", "true"},

	/* sync may wait for the end of a partition, which only a fetch that finds nothing reveals. */
	{"fetch.wait.max.ms", CppAsString2(DEFAULT_FETCH_WAIT_MS)},

	/* A small fetch is still in the CPU cache when it is read, which halves its cost. */
	{"max.partition.fetch.bytes", "262144"},

	/* All partitions share one queue, so these bound the memory that a backlog takes. */
	{"fetch.max.bytes", "4194304"},
	{"queued.min.messages", "20000"},
	{"queued.max.messages.kbytes", "32768"},
};

/* The file may repeat these values but not change them. It may not name those that are NULL. */
static const Property reserved[] = {
	{"isolation.level", "read_committed"},
	{"auto.offset.reset", "error"},
	{"enable.auto.commit", "false"},
	{"enable.auto.offset.store", "false"},
	{"enable.partition.eof", "true"},
	{"allow.auto.create.topics", "false"},

	/* The protocol that librdkafka falls back on delivers the records of aborted transactions. */
	{"api.version.request", "true"},

	/* The consumer notices a failed fetch by the metadata request that must precede the retry. */
	{"topic.metadata.refresh.fast.interval.ms", "100"},
	{"fetch.error.backoff.ms", "500"},

	{"auto.commit.enable", NULL},
	{"group.id", NULL},
	{"group.instance.id", NULL},
	{"topic.blacklist", NULL},
	{"enabled_events", NULL},
	{"log.queue", NULL},
	{"internal.termination.signal", NULL},
	{"plugin.library.paths", NULL},
	{"test.mock.num.brokers", NULL},
};

/* The properties that name a file which librdkafka reads when a client is made. */
static const char *const file_properties[] = {
	"ssl.ca.location",  "ssl.certificate.location", "ssl.key.location",
	"ssl.crl.location", "ssl.keystore.location",    "ssl.engine.location",
};

const char *
kafka_properties_path(const char *cluster)
{
	if (*cluster == '\0')
		return ranking_kafka_config_file;
	return *ranking_kafka_cluster_directory
	           ? psprintf("%s/%s.properties", ranking_kafka_cluster_directory, cluster)
	           : "";
}

const char *
kafka_properties_name(const char *cluster)
{
	return *cluster ? psprintf("cluster file %s.properties", cluster) : "ranking.kafka_config_file";
}

static char *
check_cluster_file(const char *cluster)
{
	struct stat file;

	if (*cluster != '\0' && stat(kafka_properties_path(cluster), &file) != 0)
		return psprintf(
			"cluster \"%s\" needs a file %s.properties in ranking.kafka_cluster_directory"
			" (%s)",
			cluster, cluster, *ranking_kafka_cluster_directory ? strerror(errno) : "it is not set");
	return NULL;
}

/* The name becomes part of a path, which must stay within the directory. */
void
kafka_require_cluster(const char *cluster)
{
	size_t length = strspn(cluster, CLUSTER_CHARACTERS);

	if (cluster[length] != '\0' || length > MAX_CLUSTER_BYTES || strspn(cluster, "._-") > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("invalid cluster \"%.*s\"",
		               pg_mbcliplen(cluster, (int) strlen(cluster), 2 * MAX_CLUSTER_BYTES),
		               cluster),
		        errhint("Give the name of a file in ranking.kafka_cluster_directory, without "
		                ".properties: up to 63 ASCII letters, digits, dots, hyphens and "
		                "underscores, with a letter or digit first."));

	const char *failure = check_cluster_file(cluster);

	if (failure != NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("%s", failure));
}

bool
kafka_set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char ignored[1];

	return rd_kafka_conf_set(conf, name, value, ignored, sizeof(ignored)) == RD_KAFKA_CONF_OK;
}

char *
kafka_get(const rd_kafka_conf_t *conf, const char *name)
{
	size_t size = 0;

	if (rd_kafka_conf_get(conf, name, NULL, &size) != RD_KAFKA_CONF_OK)
		return pstrdup("");

	char *value = palloc0(size + 1);

	rd_kafka_conf_get(conf, name, value, &size);
	return value;
}

static char *
trim(char *string)
{
	char *end = string + strlen(string);

	while (end > string && isspace((unsigned char) end[-1]))
		*--end = '\0';
	return string + strspn(string, " \t");
}

static bool
is_reserved(const char *name, const char *value)
{
	/* librdkafka also takes a topic's properties with this prefix. */
	const char *bare = strncmp(name, "topic.", 6) == 0 ? name + 6 : name;

	for (size_t i = 0; i < lengthof(reserved); i++)
		if (strcmp(name, reserved[i].name) == 0 || strcmp(bare, reserved[i].name) == 0)
			return reserved[i].value == NULL || strcmp(value, reserved[i].value) != 0;
	return false;
}

/* Java's clients name a token file in the same way. Returns whether the property is dealt with. */
static bool
take_token_property(Draft *draft, const char *name, const char *value)
{
	if (strcmp(name, "sasl.oauthbearer.token.endpoint.url") == 0 && strncmp(value, "file:", 5) == 0)
		draft->token_file = pstrdup(value + (strncmp(value, "file://", 7) == 0 ? 7 : 5));
	else if (strcmp(name, "sasl.oauthbearer.extensions") == 0)
	{
		/* Only a librdkafka that has OIDC takes this itself. */
		draft->extensions = pstrdup(value);
		kafka_set(draft->conf, name, value);
	}
	else
		return false;
	return true;
}

static char *
describe_unbuilt(const char *name)
{
	if (strncmp(name, "sasl.oauthbearer.", 17) == 0)
		return psprintf(
			"librdkafka %s was built without OIDC, which %s needs; install one that has "
			"it, or give only sasl.oauthbearer.token.endpoint.url=file:PATH",
			rd_kafka_version_str(), name);
	return psprintf("librdkafka %s was built without support for this %s", rd_kafka_version_str(),
	                name);
}

/* Returns NULL, or what is wrong with the line. The message quotes nothing that may be secret. */
static const char *
apply_line(Draft *draft, char *line)
{
	char *equals = strchr(line, '=');
	char detail[256];

	if (equals == NULL)
		return "expected name=value";
	*equals = '\0';

	const char *name = trim(line);
	const char *value = trim(equals + 1);

	if (is_registry_property(name))
		return registry_property_set(draft->registry, name, value);
	if (take_token_property(draft, name, value))
		return NULL;
	if (*draft->cluster == '\0' &&
	    (strcmp(name, "bootstrap.servers") == 0 || strcmp(name, "metadata.broker.list") == 0))
		return strcmp(value, ranking_kafka_brokers) == 0
		           ? NULL
		           : psprintf("%s is refused; set ranking.kafka_brokers instead", name);
	if (is_reserved(name, value))
		return psprintf("%s is refused, as exact counting depends on it; remove the line", name);

	/* librdkafka copies a key's password into OpenSSL's buffer, but reports its whole length. */
	if (strcmp(name, "ssl.key.password") == 0 && strlen(value) >= PEM_BUFSIZE)
		return "ssl.key.password is too long";

	switch (rd_kafka_conf_set(draft->conf, name, value, detail, sizeof(detail)))
	{
		case RD_KAFKA_CONF_OK:
			return strlen(value) > MAX_VALUE_BYTES ? psprintf("%s is too long", name) : NULL;
		case RD_KAFKA_CONF_INVALID:
			/* Only the message about Java's properties is sure not to quote the value. */
			if (strncmp(detail, "Java ", 5) == 0)
				return pstrdup(detail);
			if (strstr(detail, "in this build"))
				return describe_unbuilt(name);
			return psprintf("librdkafka %s does not accept this value of %s",
			                rd_kafka_version_str(), name);
		default:
			if (!strchr(name, '.') || name[strspn(name, "abcdefghijklmnopqrstuvwxyz._")] != '\0')
				return "expected the name of a librdkafka property";
			return psprintf("librdkafka %s has no property %s; it is misspelt, meant for Java "
			                "clients, or needs a newer librdkafka",
			                rd_kafka_version_str(), name);
	}
}

static char *
apply_file(Draft *draft)
{
	const char *path = kafka_properties_path(draft->cluster);
	const char *name = kafka_properties_name(draft->cluster);

	if (*path == '\0')
		return NULL;
	if (file_is_special(path))
		return psprintf("%s \"%s\" is not a regular file", name, path);

	FILE *file = AllocateFile(path, "r");
	char *failure = NULL;
	StringInfoData buffer;

	if (file == NULL)
		return psprintf("could not open %s \"%s\": %m", name, path);

	initStringInfo(&buffer);
	for (int number = 1; failure == NULL && pg_get_line_buf(file, &buffer); number++)
	{
		char *line = trim(buffer.data);
		const char *fault = *line == '\0' || *line == '#' ? NULL : apply_line(draft, line);

		if (fault != NULL)
			failure = psprintf("line %d of %s: %s", number, name, fault);
	}
	if (ferror(file))
		failure = psprintf("could not read %s \"%s\": %m", name, path);
	FreeFile(file);
	pfree(buffer.data);
	return failure;
}

static bool
has_value(const rd_kafka_conf_t *conf, const char *name, const char *value)
{
	return pg_strcasecmp(kafka_get(conf, name), value) == 0;
}

static char *
arrange_token(const Draft *draft)
{
	rd_kafka_conf_t *conf = draft->conf;

	if (strncmp(kafka_get(conf, "security.protocol"), "sasl", 4) != 0 ||
	    !has_value(conf, "sasl.mechanisms", "OAUTHBEARER") ||
	    has_value(conf, "enable.sasl.oauthbearer.unsecure.jwt", "true"))
		return NULL;
	if (draft->token_file != NULL)
		return token_file_configure(conf, draft->token_file, draft->extensions);
	if (has_value(conf, "sasl.oauthbearer.method", "oidc"))
		return NULL;
	return psprintf("OAUTHBEARER in %s needs a token; set sasl.oauthbearer.token.endpoint.url="
	                "file:PATH, or sasl.oauthbearer.method=oidc with a librdkafka that has OIDC",
	                kafka_properties_name(draft->cluster));
}

/* Finds the mistakes that librdkafka accepts, only to wait for ever. */
static char *
check_properties(const Draft *draft)
{
	const char *name = kafka_properties_name(draft->cluster);

	for (size_t i = 0; i < lengthof(file_properties); i++)
		if (file_is_special(kafka_get(draft->conf, file_properties[i])))
			return psprintf("%s in %s is not a regular file", file_properties[i], name);
	if (*draft->cluster != '\0' && has_value(draft->conf, "bootstrap.servers", ""))
		return psprintf("%s must give bootstrap.servers", name);
	return NULL;
}

static rd_kafka_conf_t *
configure(const char *cluster, RegistryProperties *registry, char **failure)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	Draft draft = {.cluster = cluster, .conf = conf, .extensions = "", .registry = registry};

	for (size_t i = 0; i < lengthof(defaults); i++)
		kafka_set(conf, defaults[i].name, defaults[i].value);
	for (size_t i = 0; i < lengthof(reserved); i++)
		if (reserved[i].value != NULL)
			kafka_set(conf, reserved[i].name, reserved[i].value);
	if (*cluster == '\0')
		kafka_set(conf, "bootstrap.servers", ranking_kafka_brokers);

	/* librdkafka would log every retry from its threads. The metadata thread reports failures. */
	rd_kafka_conf_set_log_cb(conf, NULL);

	*failure = check_cluster_file(cluster);
	if (*failure == NULL)
		*failure = apply_file(&draft);
	if (*failure == NULL)
		*failure = check_properties(&draft);
	if (*failure == NULL)
		*failure = arrange_token(&draft);
	if (*failure == NULL)
		return conf;
	rd_kafka_conf_destroy(conf);
	return NULL;
}

rd_kafka_conf_t *
kafka_configure(const char *cluster, char **failure)
{
	return configure(cluster, registry_properties_create(), failure);
}

RegistryProperties *
kafka_registry(const char *cluster, char **failure)
{
	RegistryProperties *registry = registry_properties_create();
	rd_kafka_conf_t *conf = configure(cluster, registry, failure);

	if (conf == NULL)
		return NULL;
	rd_kafka_conf_destroy(conf);
	return registry;
}

static uint64
hash_file_version(const char *path, uint64 seed)
{
	struct stat file = {0};

	(void) stat(path, &file);

	int64 version[] = {(int64) file.st_ino, file.st_size, file.st_ctim.tv_sec,
	                   file.st_ctim.tv_nsec};

	return XXH3_64bits_withSeed(version, sizeof(version), seed);
}

uint64
kafka_files_version(const char *cluster, const rd_kafka_conf_t *conf)
{
	uint64 hash = hash_file_version(kafka_properties_path(cluster), 0);

	for (size_t i = 0; i < lengthof(file_properties); i++)
	{
		char *path = kafka_get(conf, file_properties[i]);

		hash = hash_file_version(path, hash);
		pfree(path);
	}
	return hash;
}
