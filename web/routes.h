/* What each address serves. */
#ifndef WEB_ROUTES_H
#define WEB_ROUTES_H

#define MAX_PARAMETERS 6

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

	const char *parameters[MAX_PARAMETERS]; /* the query's $1, $2, ... */
} Route;

extern const Route routes[]; /* ends with a NULL pattern */

#endif
