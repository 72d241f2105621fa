/* Drives libcurl's multi interface. No ERROR is raised within a call of the library. */
#include "postgres.h"

#include <curl/curl.h>
#include <signal.h>

#include "common/formats/schema.h"
#include "formats/http.h"

/* A schema is a string within the answer, so escapes may double its size. */
#define MAX_ANSWER_BYTES (2 * MAX_SCHEMA_BYTES)

struct Http
{
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;
	StringInfoData body; /* its data is from malloc */
	char error[CURL_ERROR_SIZE];
	MemoryContextCallback at_deletion;
};

static void
free_http(void *argument)
{
	Http *http = argument;

	curl_multi_remove_handle(http->multi, http->easy);
	curl_easy_cleanup(http->easy);
	curl_multi_cleanup(http->multi);
	curl_slist_free_all(http->headers);
	free(http->body.data);
}

static size_t
take_bytes(char *bytes, size_t size, size_t count, void *context)
{
	StringInfo body = context;
	size_t length = body->len + count;
	char *grown = length <= MAX_ANSWER_BYTES ? realloc(body->data, length + 1) : NULL;

	if (grown == NULL)
		return 0;
	memcpy(grown + body->len, bytes, count);
	body->data = grown;
	body->len = (int) length;
	return count;
}

static void
set_if_given(CURL *easy, CURLoption option, const char *value)
{
	if (*value != '\0')
		curl_easy_setopt(easy, option, value);
}

static void
set_credentials(CURL *easy, const RegistryProperties *properties)
{
	set_if_given(easy, CURLOPT_USERPWD, properties->values[REGISTRY_USER_INFO]);
	set_if_given(easy, CURLOPT_XOAUTH2_BEARER, properties->values[REGISTRY_TOKEN]);
	if (*properties->values[REGISTRY_TOKEN] != '\0')
		curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
	set_if_given(easy, CURLOPT_CAINFO, properties->values[REGISTRY_CA]);
	set_if_given(easy, CURLOPT_SSLCERT, properties->values[REGISTRY_CERTIFICATE]);
	set_if_given(easy, CURLOPT_SSLKEY, properties->values[REGISTRY_KEY]);

	/* Given no password at all, OpenSSL would ask for one on the terminal. */
	curl_easy_setopt(easy, CURLOPT_KEYPASSWD, properties->values[REGISTRY_KEY_PASSWORD]);
}

/* Redirects are not followed and proxies not used, so credentials go only to the URL that is set.
 */
Http *
http_create(const RegistryProperties *properties, int timeout_ms)
{
	Http *http = palloc0(sizeof(Http));

	http->at_deletion = (MemoryContextCallback){.func = free_http, .arg = http};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &http->at_deletion);
	http->easy = curl_easy_init();
	http->multi = curl_multi_init();
	http->headers =
		curl_slist_append(NULL, "Accept: application/vnd.schemaregistry.v1+json, application/json");
	if (http->easy == NULL || http->multi == NULL || http->headers == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("could not start libcurl"));

	curl_easy_setopt(http->easy, CURLOPT_HTTPHEADER, http->headers);
	curl_easy_setopt(http->easy, CURLOPT_USERAGENT, "ranking/" RANKING_VERSION);
	curl_easy_setopt(http->easy, CURLOPT_PROXY, "");
	curl_easy_setopt(http->easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(http->easy, CURLOPT_TIMEOUT_MS, (long) timeout_ms);
	curl_easy_setopt(http->easy, CURLOPT_ERRORBUFFER, http->error);
	curl_easy_setopt(http->easy, CURLOPT_WRITEFUNCTION, take_bytes);
	curl_easy_setopt(http->easy, CURLOPT_WRITEDATA, &http->body);

	/* Without this, giving up would wait for the thread that is looking up the host. */
	curl_easy_setopt(http->easy, CURLOPT_QUICK_EXIT, 1L);
	set_credentials(http->easy, properties);
	return http;
}

void
http_get(Http *http, const char *url)
{
	http->body.len = 0;
	http->error[0] = '\0';
	if (curl_easy_setopt(http->easy, CURLOPT_URL, url) != CURLE_OK ||
	    curl_multi_add_handle(http->multi, http->easy) != CURLM_OK)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("could not start a request"));
}

/* libcurl may start a thread, which must inherit a mask that keeps PostgreSQL's signals away. */
static const CURLMsg *
perform(Http *http)
{
	sigset_t all, previous;
	int ignored;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	curl_multi_perform(http->multi, &ignored);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return curl_multi_info_read(http->multi, &ignored);
}

/* Two of libcurl's longer messages give a time, and so would be logged anew at each try. */
static const char *
describe_failure(const Http *http, CURLcode result)
{
	if (*http->error == '\0' || result == CURLE_COULDNT_CONNECT ||
	    result == CURLE_OPERATION_TIMEDOUT)
		return curl_easy_strerror(result);
	return http->error;
}

bool
http_wait(Http *http, int wait_ms, HttpAnswer *answer)
{
	curl_multi_poll(http->multi, NULL, 0, wait_ms, NULL);

	const CURLMsg *message = perform(http);

	if (message == NULL)
		return false;

	CURLcode result = message->data.result;

	*answer = (HttpAnswer){.body = &http->body};
	if (result == CURLE_WRITE_ERROR)
		answer->failure = "its answer is larger than the limit of 4 MiB";
	else if (result != CURLE_OK)
		answer->failure = describe_failure(http, result);
	curl_easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &answer->status);
	curl_multi_remove_handle(http->multi, http->easy);
	return true;
}

char *
http_escape(Http *http, const char *string)
{
	char *escaped = curl_easy_escape(http->easy, string, 0);

	if (escaped == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));

	char *copy = pstrdup(escaped);

	curl_free(escaped);
	return copy;
}
