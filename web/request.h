/* Matches a request to a route, and checks and decodes its parameters. */
#ifndef WEB_REQUEST_H
#define WEB_REQUEST_H

#include <microhttpd.h>

#include "web/problem.h"
#include "web/routes.h"

typedef struct Request
{
	const Route *route;
	int count;
	char *values[MAX_PARAMETERS]; /* in the route's order; NULL if absent or empty */
} Request;

/* Takes the path, the query and any form as they were sent, percent-encoded. */
extern bool request_read(Request *request, struct MHD_Connection *connection, const char *path,
                         char *form, Problem *problem);
extern void request_free(Request *request);

#endif
