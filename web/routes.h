/* What each address serves. */
#ifndef WEB_ROUTES_H
#define WEB_ROUTES_H

#include <stdbool.h>

#define MAX_PARAMETERS 13

typedef enum Format
{
	FORMAT_HTML,
	FORMAT_JSON,
	FORMAT_TEXT,
	FORMAT_METRICS,
	FORMAT_CSS,
	FORMAT_SCRIPT,
	FORMAT_SVG
} Format;

typedef struct Route
{
	const char *pattern; /* each * is a path segment, and gives the next parameter */
	Format format;
	int required; /* how many of the first parameters must be given */

	/*
	 * A query returns one value, or no row if the board is unknown. With a file too, the value is
	 * a JSON object that fills that template. A file alone is served as it is.
	 */
	const char *query;
	const char *file;

	/*
	 * The query's $1, $2, ... One that ends in a dot gathers all whose names begin with it into a
	 * JSON object: "weight." makes {"1": "0.5"} of weight.1=0.5.
	 */
	const char *parameters[MAX_PARAMETERS];

	bool is_slow;    /* its query may read whole windows, and so is given longer */
	bool takes_form; /* its parameters may be long, and may be sent by POST */
} Route;

extern const Route routes[]; /* ends with a NULL pattern */

#endif
