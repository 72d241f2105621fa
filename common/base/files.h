/* Checks on the files that settings name. */
#ifndef RANKING_FILES_H
#define RANKING_FILES_H

#include <sys/stat.h>

/* Reading a pipe or a device may never end, and nothing could interrupt it. */
static inline bool
file_is_special(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
}

#endif
