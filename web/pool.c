/* A few PostgreSQL sessions, lent to one request at a time in order of arrival. */
#include <pthread.h>
#include <sys/queue.h>

#include "web/pool.h"

typedef struct Borrower
{
	pthread_cond_t served;
	Session *session;
	TAILQ_ENTRY(Borrower) link;
} Borrower;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, Borrower) borrowers = TAILQ_HEAD_INITIALIZER(borrowers);
static Session sessions[POOL_SIZE];
static int used_count;

/* A stack, so that a light load keeps to one warm backend. */
static Session *idle[POOL_SIZE];
static int idle_count;

static Session *
wait_in_line(const struct timespec *deadline)
{
	Borrower borrower = {.served = PTHREAD_COND_INITIALIZER};

	TAILQ_INSERT_TAIL(&borrowers, &borrower, link);
	while (!borrower.session &&
	       pthread_cond_clockwait(&borrower.served, &lock, CLOCK_MONOTONIC, deadline) == 0)
		;
	if (!borrower.session)
		TAILQ_REMOVE(&borrowers, &borrower, link);
	pthread_cond_destroy(&borrower.served);
	return borrower.session; /* NOLINT(*StackAddressEscape): pool_return has unlinked it */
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

	Borrower *first = TAILQ_FIRST(&borrowers);

	if (first)
	{
		TAILQ_REMOVE(&borrowers, first, link);
		first->session = session;
		pthread_cond_signal(&first->served);
	}
	else
		idle[idle_count++] = session;
	pthread_mutex_unlock(&lock);
}
