/* A few PostgreSQL sessions, lent to one request at a time in order of arrival. */
#include <pthread.h>
#include <sys/queue.h>

#include "web/pool.h"

typedef struct Waiter
{
	pthread_cond_t served;
	Session *session;
	TAILQ_ENTRY(Waiter) link;
} Waiter;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, Waiter) waiters = TAILQ_HEAD_INITIALIZER(waiters);
static Session sessions[POOL_SIZE];
static int used_count;

/* A stack, so that a light load keeps to one warm backend. */
static Session *idle[POOL_SIZE];
static int idle_count;

static Session *
wait_in_line(const struct timespec *deadline)
{
	Waiter waiter = {.served = PTHREAD_COND_INITIALIZER};

	TAILQ_INSERT_TAIL(&waiters, &waiter, link);
	while (!waiter.session &&
	       pthread_cond_clockwait(&waiter.served, &lock, CLOCK_MONOTONIC, deadline) == 0)
		;
	if (!waiter.session)
		TAILQ_REMOVE(&waiters, &waiter, link);
	pthread_cond_destroy(&waiter.served);
	return waiter.session; /* NOLINT(*StackAddressEscape): pool_return has unlinked the waiter */
}

Session *
pool_borrow(const struct timespec *deadline)
{
	Session *session;

	pthread_mutex_lock(&lock);
	if (idle_count > 0)
		session = idle[--idle_count];
	else if (used_count < POOL_SIZE)
		session = &sessions[used_count++];
	else
		session = wait_in_line(deadline);
	pthread_mutex_unlock(&lock);
	return session;
}

void
pool_return(Session *session)
{
	pthread_mutex_lock(&lock);

	Waiter *first = TAILQ_FIRST(&waiters);

	if (first)
	{
		TAILQ_REMOVE(&waiters, first, link);
		first->session = session;
		pthread_cond_signal(&first->served);
	}
	else
		idle[idle_count++] = session;
	pthread_mutex_unlock(&lock);
}
