/* Turns a request into a response: runs the route's query, then fills its template. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "web/answer.h"
#include "web/database.h"
#include "web/embedded.h"
#include "web/request.h"
#include "web/template.h"

static const char *const content_types[] = {
	[FORMAT_HTML] = "text/html; charset=utf-8",
	[FORMAT_JSON] = "application/json",
	[FORMAT_TEXT] = "text/plain; charset=utf-8",
	[FORMAT_METRICS] = "text/plain; version=0.0.4; charset=utf-8",
	[FORMAT_CSS] = "text/css; charset=utf-8",
	[FORMAT_SCRIPT] = "text/javascript; charset=utf-8",
	[FORMAT_SVG] = "image/svg+xml",
};

/* Takes a malloc'd body. Without one, the connection is closed. */
static enum MHD_Result
respond(struct MHD_Connection *connection, unsigned status, Format format, char *body, bool lasting)
{
	struct MHD_Response *response =
		body ? MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_FREE) : NULL;

	if (!response)
	{
		free(body);
		return MHD_NO;
	}
	MHD_add_response_header(response, "Content-Type", content_types[format]);
	MHD_add_response_header(response, "Cache-Control", lasting ? "max-age=300" : "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	if (format == FORMAT_HTML)
		MHD_add_response_header(response, "Content-Security-Policy",
		                        "default-src 'self'; base-uri 'none'; form-action 'self'");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow", "GET, HEAD");

	enum MHD_Result queued = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return queued;
}

static char *
describe_problem(const Problem *problem, Format format)
{
	json_t *data = json_pack("{s:s, s:s*}", "error", problem->message, "hint",
	                         *problem->hint ? problem->hint : NULL);
	char *body;

	if (format == FORMAT_HTML)
	{
		json_object_set_new(data, "status", json_integer(problem->status));
		json_object_set_new(data, "title", json_string(MHD_get_reason_phrase_for(problem->status)));
		json_object_set_new(data, "passing", json_boolean(problem->status >= 500));
		body = template_render("problem.html", data);
	}
	else
		body = json_dumps(data, 0);
	json_decref(data);
	return body;
}

static char *
fill_template(const char *file, const char *json, Problem *problem)
{
	json_error_t error;
	json_t *data = json_loads(json, JSON_DECODE_INT_AS_REAL, &error);
	char *body = data ? template_render(file, data) : NULL;

	if (!data)
		fail(problem, MHD_HTTP_INTERNAL_SERVER_ERROR, "could not read the rows: %s", error.text);
	json_decref(data);
	return body;
}

/* Returns NULL if there was a problem. */
static char *
make_body(const Request *request, Problem *problem)
{
	const Route *route = request->route;

	if (!route->query)
		return strdup(embedded_file(route->file)->text);

	PGresult *result = database_query(route->query, route->is_slow, request->count,
	                                  (const char *const *) request->values, problem);
	char *body = NULL;

	if (!result)
		return NULL;
	if (PQntuples(result) == 0)
		fail(problem, MHD_HTTP_NOT_FOUND, "board \"%s\" does not exist", request->values[0]);
	else if (route->file)
		body = fill_template(route->file, PQgetvalue(result, 0, 0), problem);
	else
		body = strdup(PQgetvalue(result, 0, 0));
	PQclear(result);
	return body;
}

/*
 * Any web site can point its own domain at 127.0.0.1 and so read, through a visitor's browser, what
 * listens there. Numeric addresses and names with no dot can't be used in that way.
 */
static bool
check_host(struct MHD_Connection *connection, const char *only_host, Problem *problem)
{
	const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
	char host[256];

	if (!only_host || !header)
		return true;
	snprintf(host, sizeof(host), "%.*s", (int) strcspn(header, ":"), header);
	if (!strchr(host, '.') || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1 ||
	    strcasecmp(host, only_host) == 0)
		return true;
	fail(problem, MHD_HTTP_MISDIRECTED_REQUEST, "this server does not answer to that host name");
	return hint(problem, "Behind a proxy, start it with --host-name.");
}

/* A form that is posted is only read, like any other request. */
static bool
check_method(const char *method, const Route *route, const Body *sent, Problem *problem)
{
	if (route->takes_form && strcmp(method, "POST") == 0)
		return sent->length <= MAX_BODY_BYTES ||
		       fail(problem, MHD_HTTP_CONTENT_TOO_LARGE, "the form is over the limit of %zu kB",
		            MAX_BODY_BYTES / 1024);
	return strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0 ||
	       fail(problem, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
}

enum MHD_Result
answer(struct MHD_Connection *connection, const char *method, const char *path, Body *sent,
       const char *only_host)
{
	Request request = {0};
	Problem problem = {MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory", ""};
	char *body = NULL;

	if (check_host(connection, only_host, &problem) &&
	    request_read(&request, connection, path, sent->text, &problem) &&
	    check_method(method, request.route, sent, &problem))
		body = make_body(&request, &problem);
	request_free(&request);
	if (body)
		return respond(connection, MHD_HTTP_OK, request.route->format, body, !request.route->query);

	bool is_page = request.route ? request.route->format == FORMAT_HTML
	                             : strncmp(path, "/api/", strlen("/api/")) != 0;
	Format format = is_page ? FORMAT_HTML : FORMAT_JSON;

	return respond(connection, problem.status, format, describe_problem(&problem, format), false);
}
