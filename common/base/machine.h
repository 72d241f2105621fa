/* What the operating system lets this process use. */
#ifndef RANKING_MACHINE_H
#define RANKING_MACHINE_H

/*
 * The machine's memory in bytes, or the limit of this process's cgroup if that is lower. /proc and
 * /sys are looked for under root, which is empty except in tests.
 */
extern int64 machine_memory(const char *root);

#endif
