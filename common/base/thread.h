/* Threads beside PostgreSQL's own, which is called the main thread. They call nothing in it. */
#ifndef RANKING_THREAD_H
#define RANKING_THREAD_H

/* Starts a detached thread. False, with errno set, if it can't. */
extern bool thread_start(void *(*run)(void *), void *argument);

/*
 * How code that runs on any thread gives up. On the main thread it raises an ERROR. Another thread
 * stops for good, and leaves the ERROR to thread_check. The message must be a constant.
 */
extern void thread_fail(int sqlstate, const char *message) __attribute__((noreturn));

/* On the main thread: raises the ERROR of a thread that has failed, if any has. */
extern void thread_check(void);

/* Wakes whoever waits on the other end of a pipe that does not block. */
extern void pipe_wake(int fd);

#endif
