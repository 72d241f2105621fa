/* What each address serves. */
#include "web/routes.h"

#define TOP_PARAMETERS .parameters = {"board", "period", "segment", "n", "skip", "at", "audience"}
#define ITEM_PARAMETERS                                                                            \
	.parameters = {"board", "item", "period", "segment", "at", "audience"}, .required = 2
#define ITEM_PAGE                                                                                  \
	PAGE("item"), .parameters = {"board", "item", "audience", "period", "segment", "at"},          \
				  .required = 2
#define PAGE(name) FORMAT_HTML, .query = name ".sql", .file = name ".html"

const Route routes[] = {
	{"/api/boards", FORMAT_JSON, .query = "api_boards.sql"},
	{"/api/boards/*/top", FORMAT_JSON, .query = "api_top.sql", TOP_PARAMETERS},
	{"/api/boards/*/items/*", FORMAT_JSON, .query = "api_item.sql", ITEM_PARAMETERS},
	/* Clients take the items "." and ".." out of a path, so an item may be a parameter too. */
	{"/api/boards/*/items", FORMAT_JSON, .query = "api_item.sql", ITEM_PARAMETERS},

	{"/", PAGE("boards")},
	{"/boards/*", PAGE("board"),
     .parameters = {"board", "audience", "period", "segment", "n", "skip", "other"}},
	{"/boards/*/items/*", ITEM_PAGE},
	{"/boards/*/items", ITEM_PAGE},
	{"/boards/*/ranks", PAGE("ranks"), .parameters = {"board", "item", "period", "audience"},
     .required = 3, .is_slow = true},
	{"/boards/*/search", PAGE("search"),
     .parameters = {"board", "q", "audience", "period", "segment"}, .required = 2, .is_slow = true},
	{"/boards/*/try", PAGE("try"),
     .parameters = {"board", "audience", "period", "segment", "measure.", "weight.", "span",
                    "since", "until", "half_life", "rising", "minimum", "name"},
     .is_slow = true},
	{"/boards/*/parse", PAGE("parse"), .parameters = {"board", "message", "mapping", "key"},
     .takes_form = true},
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
