/* Gathers the body of a request, up to a limit. */
#ifndef WEB_BODY_H
#define WEB_BODY_H

#include <stddef.h>

#define MAX_BODY_BYTES ((size_t) 256 * 1024)

typedef struct Body
{
	size_t length; /* of all that has come, kept or not */
	char *text;    /* NULL if nothing has come, or too much */
} Body;

extern Body *body_create(void);
extern void body_add(Body *body, const char *bytes, size_t length);
extern void body_free(Body *body);

#endif
