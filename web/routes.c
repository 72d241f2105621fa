/* What each address serves. */
#include "web/routes.h"

#define TOP_PARAMETERS .parameters = {"board", "period", "segment", "n", "skip", "at"}
#define ITEM_PARAMETERS .parameters = {"board", "item", "period", "segment", "at"}, .required = 2
#define PAGE(name) FORMAT_HTML, .query = name ".sql", .file = name ".html"

const Route routes[] = {
	{"/api/boards/*/top", FORMAT_JSON, .query = "api_top.sql", TOP_PARAMETERS},
	{"/api/boards/*/items/*", FORMAT_JSON, .query = "api_item.sql", ITEM_PARAMETERS},
	/* Clients take the items "." and ".." out of a path, so an item may be a parameter too. */
	{"/api/boards/*/items", FORMAT_JSON, .query = "api_item.sql", ITEM_PARAMETERS},

	{"/", PAGE("boards")},
	{"/boards/*", PAGE("board"), .parameters = {"board", "period", "segment", "n", "skip"}},
	{"/boards/*/items/*", PAGE("item"), .parameters = {"board", "item", "period", "segment"}},
	{"/boards/*/items", PAGE("item"), .parameters = {"board", "item", "period", "segment"},
     .required = 2},
	{"/boards/*/history", PAGE("history"), .parameters = {"board", "day", "hour", "skip"}},
	{"/boards/*/health", PAGE("health"), .parameters = {"board"}},

	{"/metrics", FORMAT_METRICS, .query = "metrics.sql", .file = "metrics.txt"},
	{"/healthz", FORMAT_TEXT, .query = "healthz.sql"},

	{"/static/base.css", FORMAT_CSS, .file = "base.css"},
	{"/static/parts.css", FORMAT_CSS, .file = "parts.css"},
	{"/static/libraries.js", FORMAT_SCRIPT, .file = "libraries.js"},
	{"/static/live.js", FORMAT_SCRIPT, .file = "live.js"},
	{"/static/icon.svg", FORMAT_SVG, .file = "icon.svg"},
	{0},
};
