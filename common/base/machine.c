/* Reads the memory limits of the machine and of Linux's control groups, versions 1 and 2. */
#include "postgres.h"

#include <unistd.h>

#include "common/base/machine.h"

/* A file that is missing, or that says "max", sets no limit. */
static int64
read_limit(const char *path)
{
	FILE *file = fopen(path, "re");
	char text[32];

	if (file == NULL)
		return PG_INT64_MAX;

	int64 limit = fgets(text, sizeof(text), file) != NULL ? strtoll(text, NULL, 10) : 0;

	(void) fclose(file);
	return limit > 0 ? limit : PG_INT64_MAX;
}

/*
 * Every ancestor's limit applies too. Going up also finds the limit of a container that sees the
 * host's name for its group, but has that group mounted as the top of the hierarchy.
 */
static int64
lowest_limit(const char *root, const char *mount, char *group, const char *name)
{
	int64 lowest = PG_INT64_MAX;

	for (;;)
	{
		char path[MAXPGPATH];

		snprintf(path, sizeof(path), "%s%s%s/%s", root, mount, group, name);

		int64 limit = read_limit(path);
		char *slash = strrchr(group, '/');

		lowest = Min(lowest, limit);
		if (slash == NULL)
			return lowest;
		*slash = '\0';
	}
}

/* A line is "number:controllers:group". Version 2 names no controllers. */
static int64
limit_of_line(const char *root, char *line)
{
	(void) strsep(&line, ":");

	char *controllers = strsep(&line, ":");
	char *group = strsep(&line, "\n");

	if (group == NULL)
		return PG_INT64_MAX;
	if (*controllers == '\0')
		return lowest_limit(root, "/sys/fs/cgroup", group, "memory.max");
	while (controllers != NULL)
		if (strcmp(strsep(&controllers, ","), "memory") == 0)
			return lowest_limit(root, "/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
	return PG_INT64_MAX;
}

int64
machine_memory(const char *root)
{
	int64 bytes = (int64) sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	char path[MAXPGPATH];
	char line[MAXPGPATH];

	snprintf(path, sizeof(path), "%s/proc/self/cgroup", root);

	FILE *groups = fopen(path, "re");

	if (groups == NULL)
		return bytes;
	while (fgets(line, sizeof(line), groups) != NULL)
	{
		int64 limit = limit_of_line(root, line);

		bytes = Min(bytes, limit);
	}
	(void) fclose(groups);
	return bytes;
}
