/* GET requests to a schema registry, one at a time, that never block. */
#ifndef RANKING_HTTP_H
#define RANKING_HTTP_H

#include "lib/stringinfo.h"

#include "common/kafka/registry_properties.h"

typedef struct Http Http;

typedef struct HttpAnswer
{
	const char *failure; /* NULL if there was an answer */
	long status;
	StringInfo body;
} HttpAnswer;

/* It is freed with the current context, whatever it is doing. */
extern Http *http_create(const RegistryProperties *properties, int timeout_ms);

extern void http_get(Http *http, const char *url);

/* Returns whether the request has ended. The answer lasts until the next request. */
extern bool http_wait(Http *http, int wait_ms, HttpAnswer *answer);

/* Returns a string as one segment of a URL's path. */
extern char *http_escape(Http *http, const char *string);

#endif
