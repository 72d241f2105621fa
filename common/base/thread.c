/* Starts threads, and passes their failures to the main thread. */
#include "postgres.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/thread.h"

static const char *_Atomic failure_message;
static atomic_int failure_sqlstate;

/* A thread blocks every signal, as PostgreSQL's handlers must run on the main one. */
bool
thread_start(void *(*run)(void *), void *argument)
{
	sigset_t all, previous;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);

	int error = pthread_create(&thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (error == 0)
		pthread_detach(thread);
	errno = error;
	return error == 0;
}

void
thread_fail(int sqlstate, const char *message)
{
	if (syscall(SYS_gettid) == getpid())
		ereport(ERROR, errcode(sqlstate), errmsg_internal("%s", message));

	failure_sqlstate = sqlstate;
	failure_message = message;
	for (;;)
		pause();
}

void
thread_check(void)
{
	const char *message = failure_message;

	if (message != NULL)
		thread_fail(failure_sqlstate, message);
}

/* If the pipe is full, its reader will wake anyway. */
void
pipe_wake(int fd)
{
	(void) !write(fd, "", 1);
}
