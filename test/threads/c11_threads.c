/*
 * librdkafka uses C11 threads, which ThreadSanitizer does not intercept: it would crash on a thread
 * that it never saw start, and would miss every lock. Preloading this turns those calls into POSIX
 * ones. In glibc the two kinds of mutex and condition variable have the same layout.
 */
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

typedef struct Start
{
	thrd_start_t run;
	void *argument;
} Start;

static int
result_of(int error)
{
	return error == 0 ? thrd_success : error == ETIMEDOUT ? thrd_timedout : thrd_error;
}

static void *
run_thread(void *argument)
{
	Start start = *(Start *) argument;

	free(argument);
	return (void *) (intptr_t) start.run(start.argument);
}

int
thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
	Start *start = malloc(sizeof(Start));

	if (start == NULL)
		return thrd_nomem;
	*start = (Start){run, argument};

	int error = pthread_create(thread, NULL, run_thread, start);

	if (error != 0)
		free(start);
	return result_of(error);
}

int
thrd_join(thrd_t thread, int *result)
{
	void *returned;
	int error = pthread_join(thread, &returned);

	if (error == 0 && result != NULL)
		*result = (int) (intptr_t) returned;
	return result_of(error);
}

int
thrd_detach(thrd_t thread)
{
	return result_of(pthread_detach(thread));
}

int
mtx_lock(mtx_t *mutex)
{
	return result_of(pthread_mutex_lock((pthread_mutex_t *) mutex));
}

int
mtx_unlock(mtx_t *mutex)
{
	return result_of(pthread_mutex_unlock((pthread_mutex_t *) mutex));
}

int
cnd_wait(cnd_t *condition, mtx_t *mutex)
{
	return result_of(pthread_cond_wait((pthread_cond_t *) condition, (pthread_mutex_t *) mutex));
}

int
cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until)
{
	return result_of(
		pthread_cond_timedwait((pthread_cond_t *) condition, (pthread_mutex_t *) mutex, until));
}
