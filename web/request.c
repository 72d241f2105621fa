/* Matches a request to a route, and checks and decodes its parameters. */
#include <err.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "web/request.h"

/* This is room for the longest name of an audience. */
#define MAX_VALUE_BYTES 16384
#define MAX_GATHERED 64

typedef struct Reading
{
	Request *request;
	Problem *problem;
	bool valid;
} Reading;

static const struct
{
	const char *name;
	long most;
} whole_numbers[] = {{"n", 1000}, {"skip", 1000000000}};

static bool
check_text(const Route *route, const char *name, const char *value, size_t length, Problem *problem)
{
	if (length > MAX_VALUE_BYTES && !route->takes_form)
		return fail(problem, MHD_HTTP_BAD_REQUEST, "%s is longer than %d bytes", name,
		            MAX_VALUE_BYTES);

	json_t *text = strlen(value) == length ? json_string(value) : NULL;

	if (!text)
		return fail(problem, MHD_HTTP_BAD_REQUEST, "%s must be UTF-8 text with no NUL", name);
	json_decref(text);
	return true;
}

static bool
check_number(const char *name, const char *value, Problem *problem)
{
	for (size_t i = 0; i < sizeof(whole_numbers) / sizeof(whole_numbers[0]); i++)
		if (strcmp(name, whole_numbers[i].name) == 0 &&
		    (value[strspn(value, "0123456789")] || strtol(value, NULL, 10) > whole_numbers[i].most))
			return fail(problem, MHD_HTTP_BAD_REQUEST,
			            "%s must be a whole number from 0 to %ld, not \"%s\"", name,
			            whole_numbers[i].most, value);
	return true;
}

static bool
set_value(Request *request, int index, const char *encoded, size_t length, Problem *problem)
{
	const char *name = request->route->parameters[index];

	if (length == 0)
		return true;
	if (request->values[index])
		return fail(problem, MHD_HTTP_BAD_REQUEST, "%s is given twice", name);

	char *value = request->values[index] = strndup(encoded, length);

	if (!value)
		err(EXIT_FAILURE, "could not read a request");
	return check_text(request->route, name, value, MHD_http_unescape(value), problem) &&
	       check_number(name, value, problem);
}

/* Adds a value to the JSON object that a parameter gathers. */
static bool
gather_value(Request *request, int index, const char *key, const char *encoded, Problem *problem)
{
	char *gathered = request->values[index];
	json_t *object = gathered ? json_loads(gathered, 0, NULL) : json_object();

	free(gathered);
	request->values[index] = NULL;

	bool valid = set_value(request, index, encoded, strlen(encoded), problem);

	if (valid && request->values[index] &&
	    (json_object_size(object) >= MAX_GATHERED ||
	     json_object_set_new(object, key, json_string(request->values[index])) != 0))
		valid = fail(problem, MHD_HTTP_BAD_REQUEST,
		             "parameters that begin with \"%s\" are malformed or too many",
		             request->route->parameters[index]);
	free(request->values[index]);
	request->values[index] = json_dumps(object, 0);
	json_decref(object);
	return valid;
}

static bool
set_argument(Request *request, const char *name, const char *value, Problem *problem)
{
	for (int i = 0; i < request->count; i++)
	{
		const char *known = request->route->parameters[i];
		size_t length = strlen(known);

		if (known[length - 1] == '.' && strncmp(name, known, length) == 0)
			return gather_value(request, i, name + length, value, problem);
		if (strcmp(name, known) == 0)
			return set_value(request, i, value, strlen(value), problem);
	}

	/* Links to pages gather trackers' parameters, but a misspelling must not mislead a program. */
	if (request->route->format != FORMAT_JSON || !*name)
		return true;
	return check_text(request->route, "a parameter's name", name, strlen(name), problem) &&
	       fail(problem, MHD_HTTP_BAD_REQUEST, "unknown parameter \"%s\"", name);
}

static enum MHD_Result
read_argument(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
	Reading *reading = context;

	reading->valid = set_argument(reading->request, name, value ? value : "", reading->problem);
	return reading->valid ? MHD_YES : MHD_NO;
}

/* A form is written as a query is. This changes its text. */
static bool
read_form(Request *request, char *form, Problem *problem)
{
	for (char *plus = form; (plus = strchr(plus, '+'));)
		*plus = ' ';
	for (char *value; (value = strsep(&form, "&"));)
	{
		const char *name = strsep(&value, "=");

		if (!set_argument(request, name, value ? value : "", problem))
			return false;
	}
	return true;
}

static bool
matches(const char *pattern, const char *path)
{
	for (; *pattern; pattern++)
	{
		size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;

		if (length == 0)
			return false;
		path += length;
	}
	return *path == '\0';
}

static bool
read_path(Request *request, const char *path, Problem *problem)
{
	int index = 0;

	for (const char *pattern = request->route->pattern; *pattern; pattern++)
	{
		size_t length = *pattern == '*' ? strcspn(path, "/") : 1;

		if (*pattern == '*' && !set_value(request, index++, path, length, problem))
			return false;
		path += length;
	}
	return true;
}

static bool
check_required(const Request *request, Problem *problem)
{
	for (int i = 0; i < request->route->required; i++)
		if (!request->values[i])
			return fail(problem, MHD_HTTP_BAD_REQUEST, "%s is required",
			            request->route->parameters[i]);
	return true;
}

bool
request_read(Request *request, struct MHD_Connection *connection, const char *path, char *form,
             Problem *problem)
{
	const Route *route = routes;

	while (route->pattern && !matches(route->pattern, path))
		route++;
	if (!route->pattern)
		return fail(problem, MHD_HTTP_NOT_FOUND, "there is nothing at this address");

	request->route = route;
	while (request->count < MAX_PARAMETERS && route->parameters[request->count])
		request->count++;
	if (!read_path(request, path, problem))
		return false;

	Reading reading = {request, problem, true};

	MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, read_argument, &reading);
	return reading.valid && (!form || !route->takes_form || read_form(request, form, problem)) &&
	       check_required(request, problem);
}

void
request_free(Request *request)
{
	for (int i = 0; i < request->count; i++)
		free(request->values[i]);
}
