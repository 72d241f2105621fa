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

static pthread_cond_t slow_one_ended = PTHREAD_COND_INITIALIZER;
static int slow_count;

static bool
wait_for_slow_turn(const struct timespec *deadline)
{
	while (slow_count == SLOW_SESSIONS)
		if (pthread_cond_clockwait(&slow_one_ended, &lock, CLOCK_MONOTONIC, deadline) != 0)
			return false;
	slow_count++;
	return true;
}

static void
end_slow_turn(void)
{
	slow_count--;
	pthread_cond_broadcast(&slow_one_ended);
}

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

static Session *
take_session(const struct timespec *deadline)
{
	if (idle_count > 0)
		return idle[--idle_count];
	return used_count < POOL_SIZE ? &sessions[used_count++] : wait_in_line(deadline);
}

Session *
pool_borrow(const struct timespec *deadline, bool is_slow)
{
	Session *session = NULL;

	pthread_mutex_lock(&lock);
	if (!is_slow || wait_for_slow_turn(deadline))
	{
		session = take_session(deadline);
		if (is_slow && !session)
			end_slow_turn();
	}
	pthread_mutex_unlock(&lock);
	return session;
}

void
pool_return(Session *session, bool is_slow)
{
	pthread_mutex_lock(&lock);
	if (is_slow)
		end_slow_turn();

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
