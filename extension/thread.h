/* Threads for library calls that block or are slow. They must call no PostgreSQL code. */
#ifndef RANKING_THREAD_H
#define RANKING_THREAD_H

/* Starts a detached thread. False, with errno set, if it can't. */
extern bool thread_start(void *(*run)(void *), void *argument);

#endif
