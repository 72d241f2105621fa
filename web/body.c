/* Keeps the body of a request as it arrives. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "web/body.h"

Body *
body_create(void)
{
	Body *body = calloc(1, sizeof(Body));

	if (!body)
		err(EXIT_FAILURE, "could not read a request");
	return body;
}

void
body_add(Body *body, const char *bytes, size_t length)
{
	size_t before = body->length;

	body->length += length;
	if (body->length > MAX_BODY_BYTES)
	{
		free(body->text);
		body->text = NULL;
		return;
	}

	char *text = realloc(body->text, body->length + 1);

	if (!text)
		err(EXIT_FAILURE, "could not read a request");
	memcpy(text + before, bytes, length);
	text[body->length] = '\0';
	body->text = text;
}

void
body_free(Body *body)
{
	if (body)
		free(body->text);
	free(body);
}
