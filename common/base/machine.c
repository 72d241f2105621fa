/* Reads the limits of the machine and of Linux's control groups, versions 1 and 2. */
#include "postgres.h"

#include <sched.h>
#include <unistd.h>

#include "common/base/machine.h"

#define NO_LIMIT PG_INT64_MAX

/* A kind of limit, and how to read it from a group's directory in each version. */
typedef struct Controller
{
	const char *name;
	int64 (*read_v1)(const char *directory);
	int64 (*read_v2)(const char *directory);
} Controller;

/* The number at an index in a file's first line, or 0 if it is missing, negative or "max". */
static int64
read_number(const char *directory, const char *name, int index)
{
	char path[MAXPGPATH];
	char line[64];

	snprintf(path, sizeof(path), "%s/%s", directory, name);

	FILE *file = fopen(path, "re");

	if (file == NULL)
		return 0;

	char *rest = fgets(line, sizeof(line), file);
	int64 number = 0;

	(void) fclose(file);
	for (int i = 0; rest != NULL && i <= index; i++)
		number = strtoll(rest, &rest, 10);
	return Max(number, 0);
}

static int64
memory_v1(const char *directory)
{
	return read_number(directory, "memory.limit_in_bytes", 0);
}

static int64
memory_v2(const char *directory)
{
	return read_number(directory, "memory.max", 0);
}

static int64
quota_in_cores(int64 quota, int64 period)
{
	return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

static int64
cores_v1(const char *directory)
{
	return quota_in_cores(read_number(directory, "cpu.cfs_quota_us", 0),
	                      read_number(directory, "cpu.cfs_period_us", 0));
}

static int64
cores_v2(const char *directory)
{
	return quota_in_cores(read_number(directory, "cpu.max", 0),
	                      read_number(directory, "cpu.max", 1));
}

/*
 * Every ancestor's limit applies too. Going up also finds the limit of a container that sees the
 * host's name for its group, but has that group mounted as the top of the hierarchy.
 */
static int64
lowest_limit(const char *root, const char *mount, char *group, int64 (*read_limit)(const char *))
{
	int64 lowest = NO_LIMIT;

	for (;;)
	{
		char directory[MAXPGPATH];

		snprintf(directory, sizeof(directory), "%s/sys/fs/cgroup/%s%s", root, mount, group);

		int64 limit = read_limit(directory);
		char *slash = strrchr(group, '/');

		if (limit > 0)
			lowest = Min(lowest, limit);
		if (slash == NULL)
			return lowest;
		*slash = '\0';
	}
}

/* A line is "number:controllers:group". Version 2 names no controllers. */
static int64
limit_of_line(const char *root, char *line, Controller controller)
{
	(void) strsep(&line, ":");

	char *controllers = strsep(&line, ":");
	char *group = strsep(&line, "\n");

	if (group == NULL)
		return NO_LIMIT;
	if (*controllers == '\0')
		return lowest_limit(root, "", group, controller.read_v2);
	while (controllers != NULL)
		if (strcmp(strsep(&controllers, ","), controller.name) == 0)
			return lowest_limit(root, controller.name, group, controller.read_v1);
	return NO_LIMIT;
}

/* Lowers what the machine has to what this process's cgroups allow. */
static int64
within_cgroups(const char *root, Controller controller, int64 amount)
{
	char path[MAXPGPATH];
	char line[MAXPGPATH];

	snprintf(path, sizeof(path), "%s/proc/self/cgroup", root);

	FILE *groups = fopen(path, "re");

	if (groups == NULL)
		return amount;
	while (fgets(line, sizeof(line), groups) != NULL)
	{
		int64 limit = limit_of_line(root, line, controller);

		amount = Min(amount, limit);
	}
	(void) fclose(groups);
	return amount;
}

int64
machine_memory(const char *root)
{
	return within_cgroups(root, (Controller){"memory", memory_v1, memory_v2},
	                      (int64) sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

int64
machine_cores(const char *root)
{
	cpu_set_t cores;

	/* The call fails only if the machine has more cores than the set can hold. */
	int count = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;

	return within_cgroups(root, (Controller){"cpu", cores_v1, cores_v2}, count);
}
