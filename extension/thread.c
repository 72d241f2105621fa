/* Starts threads. They block every signal, as PostgreSQL's handlers must run on its own thread. */
#include "postgres.h"

#include <pthread.h>
#include <signal.h>

#include "extension/thread.h"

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
