/*
 * Templates filled from JSON, in Mustache's notation. Every value is escaped; there is no raw tag.
 *
 *     {{name}}               a value, sought from the innermost section outwards;
 *                            "." is the element
 *     {{name|filter}}        url (percent-encoded), number (1,234.5) or score (1,234.50)
 *     {{#name}}...{{/name}}  once for each element of an array, or once for any other value
 *                            but null, false and ""
 *     {{^name}}...{{/name}}  once if the above would print nothing
 *     {{>file}}              another template
 */
#ifndef WEB_TEMPLATE_H
#define WEB_TEMPLATE_H

#include <jansson.h>

/* Returns malloc'd text: HTML if the file's name ends in ".html", else Prometheus's format. */
extern char *template_render(const char *file, const json_t *data);

#endif
