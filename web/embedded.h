/* The queries, templates and static files that the build puts inside the program. */
#ifndef WEB_EMBEDDED_H
#define WEB_EMBEDDED_H

#include <string.h>

typedef struct EmbeddedFile
{
	const char *name; /* without its directory */
	const char *text;
} EmbeddedFile;

extern const EmbeddedFile embedded_files[];

/* The name must be that of a file. */
static inline const EmbeddedFile *
embedded_file(const char *name)
{
	const EmbeddedFile *file = embedded_files;

	while (strcmp(file->name, name) != 0)
		file++;
	return file;
}

#endif
