/*
 * Asks for a schema, and then for each reference that the answers name. If one URL of the registry
 * fails, the fetch begins again at the next.
 */
#include "postgres.h"

#include <jansson.h>

#include "portability/instr_time.h"

#include "formats/compile.h"
#include "formats/http.h"
#include "formats/registry.h"

#define HTTP_OK 200
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_NOT_FOUND 404

/* A registry adds this to its 404s, which tells them from those of a wrong URL. */
#define ERROR_CODE "error_code"

#define MAX_SUBJECT_BYTES 1000

typedef struct Fetch
{
	SchemaFetch shown; /* first, so that callers can hold a pointer to it */
	MemoryContext context;
	Http *http;
	const char *url;  /* the one in use */
	const char *urls; /* those that have not been tried */

	SchemaPart parts[MAX_SCHEMA_PARTS];
	const char *paths[MAX_SCHEMA_PARTS];
	int fetched; /* how many of the parts */
	bool asks_for_deleted;
	bool is_unknown; /* one of the URLs has no such schema */
} Fetch;

static void
ask(Fetch *fetch)
{
	http_get(fetch->http, psprintf("%s%s%s", fetch->url, fetch->paths[fetch->fetched],
	                               fetch->asks_for_deleted ? "?deleted=true" : ""));
}

static void
begin_at_next_url(Fetch *fetch)
{
	size_t length = strcspn(fetch->urls, ", ");

	fetch->url = pnstrdup(fetch->urls, length - (fetch->urls[length - 1] == '/'));
	fetch->urls += length + strspn(fetch->urls + length, ", ");
	fetch->shown.text = (SchemaText){.count = 1, .parts = fetch->parts};
	fetch->fetched = 0;
	fetch->asks_for_deleted = false;
	ask(fetch);
}

SchemaFetch *
registry_fetch_begin(const RegistryProperties *properties, const char *id, int timeout_ms)
{
	Fetch *fetch = palloc0(sizeof(Fetch));

	fetch->context = CurrentMemoryContext;
	fetch->http = http_create(properties, timeout_ms);
	fetch->urls = properties->values[REGISTRY_URL];
	fetch->parts[0].name = "";
	fetch->paths[0] = psprintf("/schemas/%s/%s", strchr(id, '-') ? "guids" : "ids", id);
	Assert(*fetch->urls != '\0');
	begin_at_next_url(fetch);
	return &fetch->shown;
}

/* These return NULL, or what is wrong with the answer. */
static const char *
add_reference(Fetch *fetch, const json_t *reference)
{
	SchemaText *text = &fetch->shown.text;
	const char *name = json_string_value(json_object_get(reference, "name"));
	const char *subject = json_string_value(json_object_get(reference, "subject"));
	const json_t *version = json_object_get(reference, "version");

	if (name == NULL || subject == NULL || !json_is_integer(version) ||
	    strlen(name) > MAX_SUBJECT_BYTES || strlen(subject) > MAX_SUBJECT_BYTES)
		return "its answer has a malformed reference";
	for (int i = 0; i < text->count; i++)
		if (strcmp(text->parts[i].name, name) == 0)
			return NULL;
	if (text->count == MAX_SCHEMA_PARTS)
		return "the schema has more than the limit of 255 references";
	fetch->paths[text->count] =
		psprintf("/subjects/%s/versions/%lld", http_escape(fetch->http, subject),
	             (long long) json_integer_value(version));
	text->parts[text->count++].name = pstrdup(name);
	return NULL;
}

/* Confluent leaves the type out for Avro, and some other registries for Protobuf too. */
static const char *
take_format(SchemaText *text, const char *type)
{
	char first = text->parts[0].text[strspn(text->parts[0].text, " \t\r\n")];

	if (type == NULL)
		type = strchr("{[\"", first) != NULL ? "AVRO" : "PROTOBUF";
	if (strcmp(type, "AVRO") == 0)
		text->format = FORMAT_AVRO;
	else if (strcmp(type, "PROTOBUF") == 0)
		text->format = FORMAT_PROTOBUF;
	else if (strcmp(type, "JSON") != 0)
		return "its answer has an unknown schemaType";
	return NULL;
}

static const char *
take_part(Fetch *fetch, const json_t *answer)
{
	SchemaText *text = &fetch->shown.text;
	const char *schema = json_string_value(json_object_get(answer, "schema"));
	const json_t *references = json_object_get(answer, "references");
	const char *failure = NULL;

	if (schema == NULL)
		return "its answer holds no schema, so it may not be a schema registry";
	text->parts[fetch->fetched++].text = pstrdup(schema);
	if (fetch->fetched == 1)
		failure = take_format(text, json_string_value(json_object_get(answer, "schemaType")));

	/* JSON is read without its schema. */
	for (size_t i = 0; text->format != FORMAT_JSON && i < json_array_size(references); i++)
		if (failure == NULL)
			failure = add_reference(fetch, json_array_get(references, i));
	return failure != NULL ? failure : schema_check_size(text->parts, fetch->fetched);
}

static const char *
describe_refusal(Fetch *fetch, long status, const json_t *answer)
{
	if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
		return psprintf("it refuses access (HTTP %ld); check basic.auth.user.info", status);
	if (status != HTTP_NOT_FOUND)
		return psprintf("it answers HTTP %ld", status);
	if (fetch->fetched > 0)
		return psprintf("it lacks the reference %s", fetch->paths[fetch->fetched]);
	if (json_object_get(answer, ERROR_CODE) == NULL)
		return "it answers HTTP 404, so it may not be a schema registry";
	fetch->is_unknown = true;
	return "it has no such schema";
}

static void
take_answer(Fetch *fetch, const HttpAnswer *answer)
{
	json_t *json = json_loadb(answer->body->data, answer->body->len, 0, NULL);
	const char *failure = answer->failure != NULL ? answer->failure
	                      : answer->status == HTTP_OK
	                          ? take_part(fetch, json)
	                          : describe_refusal(fetch, answer->status, json);

	json_decref(json);

	/* Old messages may refer to a subject that has since been deleted. */
	fetch->asks_for_deleted =
		answer->status == HTTP_NOT_FOUND && fetch->fetched > 0 && !fetch->asks_for_deleted;
	if (failure == NULL && fetch->fetched == fetch->shown.text.count)
		fetch->shown.state = FETCH_DONE;
	else if (failure == NULL || fetch->asks_for_deleted)
		ask(fetch);
	else if (*fetch->urls != '\0')
		begin_at_next_url(fetch);
	else
	{
		fetch->shown.state = fetch->is_unknown ? FETCH_NOT_FOUND : FETCH_FAILED;
		fetch->shown.failure = printable(fetch->is_unknown ? "it has no such schema" : failure);
	}
}

void
registry_fetch_step(SchemaFetch *shown, int wait_ms)
{
	Fetch *fetch = (Fetch *) shown;
	MemoryContext caller = MemoryContextSwitchTo(fetch->context);
	instr_time start, waited;
	HttpAnswer answer;
	int left = wait_ms;

	INSTR_TIME_SET_CURRENT(start);
	do
	{
		if (http_wait(fetch->http, left, &answer))
			take_answer(fetch, &answer);
		INSTR_TIME_SET_CURRENT(waited);
		INSTR_TIME_SUBTRACT(waited, start);
		left = wait_ms - (int) INSTR_TIME_GET_MILLISEC(waited);
	} while (left > 0 && shown->state == FETCH_RUNNING);
	MemoryContextSwitchTo(caller);
}
