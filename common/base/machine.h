/* What the operating system lets this process use. */
#ifndef RANKING_MACHINE_H
#define RANKING_MACHINE_H

/*
 * The machine's memory in bytes, or the limit of this process's cgroup if that is lower. /proc and
 * /sys are looked for under root, which is empty except in tests.
 */
extern int64 machine_memory(const char *root);

/* The cores that this process may run on, or its cgroup's CPU quota, rounded up, if that is lower.
 */
extern int64 machine_cores(const char *root);

#endif
